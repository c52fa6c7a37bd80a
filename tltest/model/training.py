"""Train the networks of many genes, folds and lambdas together."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tltest.io.records import Array
from tltest.model.network import Networks, gradient

STEPS = 120
RATE = 0.03
MINIBATCH = 512  # rows
CPU_ROWS = 8192  # rows of all the problems in one step: their activations then stay in the cache
GPU_ROWS = 2**20


@dataclass(frozen=True)
class Problem:
    """Rows to fit. One row stands for all the people who have its inputs."""

    x: Array  # (k, rows) standardised inputs
    y: Array  # (rows,) those people's mean trait
    count: Array  # (rows,) how many they are
    seed: int

    @staticmethod
    def merging(x: Array, y: Array, seed: int) -> "Problem":
        """Merge people with equal inputs, which leaves the gradient of the squared error as it is."""
        keys = (x.T.astype(np.float64) * np.random.default_rng(0).random(len(x))).sum(axis=1)
        _, first, row, count = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        return Problem(x[:, first], np.bincount(row, y) / count, count.astype(np.float64), seed)


@dataclass(frozen=True)
class Trained:
    """The network that one lambda gave. Its output's bias is left out: every use centres the prediction."""

    penalty: float
    hidden: tuple[Array, ...]  # as in GeneModel, but on the problem's inputs
    output: Array  # (h2,)


def train(
    problems: Sequence[Problem], lambdas: Sequence[float], hidden: tuple[int, ...], device: torch.device
) -> list[list[Trained]]:
    """A problem's minibatches, start and steps depend on itself alone, so its batch changes only the rounding."""
    dealt = [_deal(problem) for problem in problems]
    alike = defaultdict(list)
    for index, rows in enumerate(dealt):
        alike[rows.shape].append(index)
    trained: dict[int, list[Trained]] = {}
    for shape, indices in alike.items():
        size = max(1, (CPU_ROWS if device.type == "cpu" else GPU_ROWS) // shape[2])
        for batch in (indices[start : start + size] for start in range(0, len(indices), size)):
            stack = torch.from_numpy(np.stack([dealt[i] for i in batch], axis=1)).to(device)
            trained.update(zip(batch, _train_batch([problems[i] for i in batch], stack, lambdas, hidden), strict=True))
    return [trained[index] for index in range(len(problems))]


def _deal(problem: Problem) -> Array:
    """(minibatches, inputs + 3, rows): the inputs padded with zeros, the constant, the trait and each row's share.

    Where there are several minibatches, a row of many people is split, so that no minibatch rests on it alone.
    """
    k, count = len(problem.x), problem.count
    copies = np.ceil(count / count.mean()).astype(int) if len(count) > MINIBATCH else np.ones(len(count), int)
    order = np.random.default_rng([problem.seed, 1]).permutation(np.repeat(np.arange(len(count)), copies))
    minibatches = math.ceil(len(order) / MINIBATCH)
    size = 64 * math.ceil(len(order) / minibatches / 64)
    rows = np.zeros((8 * math.ceil((k + 1) / 8) + 2, size * minibatches), np.float32)
    filled = rows[:, : len(order)]
    filled[:k], filled[-3], filled[-2] = problem.x[:, order], 1, problem.y[order]
    filled[-1] = (count / copies)[order] * minibatches / count.sum()
    return rows.reshape(-1, size, minibatches).transpose(2, 0, 1)


def _train_batch(
    problems: Sequence[Problem], rows: Tensor, lambdas: Sequence[float], hidden: tuple[int, ...]
) -> list[list[Trained]]:
    """Adam under a cosine schedule. `rows` is (minibatches, g, inputs + 3, rows)."""
    nets, slope = (Networks.zeros(len(problems), len(lambdas), rows.shape[2] - 2, hidden, rows) for _ in range(2))
    for index, problem in enumerate(problems):
        _start(nets, index, problem)
    penalty = rows.new_tensor(np.outer([p.count.sum() ** -0.5 for p in problems], lambdas))[..., None, None]
    mean, square = torch.zeros_like(nets.flat), torch.zeros_like(nets.flat)
    steps = max(STEPS, 4 * len(rows))
    for step in range(steps):
        part = rows[step % len(rows)]
        gradient(nets, part[:, :-2], part[:, -2:-1], part[:, -1:], penalty, slope)
        mean.lerp_(slope.flat, 0.1)
        square.lerp_(slope.flat.square_(), 0.01)
        rate = RATE * (1 + math.cos(math.pi * step / steps)) / 2
        unbias = math.sqrt(1 - 0.99 ** (step + 1)) / (1 - 0.9 ** (step + 1))
        nets.flat.addcdiv_(mean, square.sqrt().add_(1e-8), value=-rate * unbias)
    w1, w2, b2, w3 = (weights.cpu().numpy() for weights in (nets.w1, nets.w2, nets.b2, nets.w3))
    return [
        [
            Trained(value, (w1[i, j, :, : len(problem.x)], w1[i, j, :, -1], w2[i, j], b2[i, j, :, 0]), w3[i, j, 0])
            for j, value in enumerate(lambdas)
        ]
        for i, problem in enumerate(problems)
    ]


def _start(nets: Networks, index: int, problem: Problem) -> None:
    """The same random start for each of a problem's lambdas, drawn on the CPU whatever the device."""
    rng, k, (h2, h1) = np.random.default_rng([problem.seed, 2]), len(problem.x), nets.w2.shape[2:]
    nets.w1[index, :, :, :k] = nets.flat.new_tensor(rng.normal(0, k**-0.5, (h1, k)))
    nets.w2[index] = nets.flat.new_tensor(rng.normal(0, h1**-0.5, (h2, h1)))
    nets.w3[index] = nets.flat.new_tensor(rng.normal(0, 0.1 * h2**-0.5, (1, h2)))
