"""Many small networks at once, and the gradient of their penalised loss.

Each of g problems has k inputs, and one network for each of its l lambdas. People lie on the last axis, so the
first layer of all of a problem's networks is one matrix product. The loss of a network is

    sum_i share_i (y_i - f(x_i))^2 + lambda sum_j sqrt(|w_j|^2 + EPS),

where w_j holds every weight that leaves input j. The last input is the constant 1: its weights are the first
layer's biases, and bear no penalty.
"""

from dataclasses import dataclass
from math import prod

import torch
from torch import Tensor
from torch.nn.functional import silu

from tltest.model.refit import EPS

DECAY = 0.05  # squared weights above the first layer cost DECAY * lambda, or they would grow and undo the penalty


@dataclass(frozen=True)
class Networks:
    """Views into one flat tensor, so that the optimiser updates everything in a few operations."""

    flat: Tensor
    w1: Tensor  # (g, l, h1, k)
    w2: Tensor  # (g, l, h2, h1)
    b2: Tensor  # (g, l, h2, 1)
    w3: Tensor  # (g, l, 1, h2)
    b3: Tensor  # (g, l, 1, 1)

    @staticmethod
    def zeros(problems: int, lambdas: int, k: int, hidden: tuple[int, ...], like: Tensor) -> "Networks":
        h1, h2 = hidden
        shapes = [(problems, lambdas, *shape) for shape in ((h1, k), (h2, h1), (h2, 1), (1, h2), (1, 1))]
        flat = like.new_zeros(sum(map(prod, shapes)))
        parts = flat.split([prod(shape) for shape in shapes])
        return Networks(flat, *(part.view(shape) for part, shape in zip(parts, shapes, strict=True)))


def gradient(nets: Networks, x: Tensor, y: Tensor, share: Tensor, lambdas: Tensor, out: Networks) -> None:
    """Write the loss's gradient to `out`. x is (g, k, n), y and share are (g, 1, n), and lambdas is (g, l, 1, 1)."""
    g, n = len(x), x.shape[2]
    z1 = torch.bmm(nets.w1.flatten(1, 2), x).view(-1, nets.w1.shape[2], n)
    a1 = silu(z1)
    z2 = torch.baddbmm(nets.b2.flatten(0, 1), nets.w2.flatten(0, 1), a1)
    a2 = silu(z2)
    prediction = torch.baddbmm(nets.b3.flatten(0, 1), nets.w3.flatten(0, 1), a2)
    d3 = prediction.view(g, -1, n).sub_(y).mul_(2 * share).view(-1, 1, n)
    d2 = torch.ops.aten.silu_backward(nets.w3.flatten(0, 1).mT * d3, z2)
    d1 = torch.ops.aten.silu_backward(torch.bmm(nets.w2.flatten(0, 1).mT, d2), z1)
    torch.bmm(d1.view(g, -1, n), x.mT, out=out.w1.flatten(1, 2))
    torch.bmm(d2, a1.mT, out=out.w2.flatten(0, 1))
    torch.bmm(d3, a2.mT, out=out.w3.flatten(0, 1))
    torch.sum(d2, 2, keepdim=True, out=out.b2.flatten(0, 1))
    torch.sum(d3, 2, keepdim=True, out=out.b3.flatten(0, 1))
    pull = nets.w1.square().sum(2, keepdim=True).add_(EPS).rsqrt_().mul_(lambdas)
    pull[..., -1] = 0
    out.w1.addcmul_(nets.w1, pull)
    out.w2.addcmul_(nets.w2, lambdas, value=2 * DECAY)
    out.w3.addcmul_(nets.w3, lambdas, value=2 * DECAY)
