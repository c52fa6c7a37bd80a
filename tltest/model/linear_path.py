"""The linear path of a gene with signal, and the variants that its network should see."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tltest.io.records import Array
from tltest.model.screen import Screen, as_array
from tltest.model.sparse import Candidates, Moments, fit_sparse, with_background

SCORED_PAIRS = 64
PAIR_PRIOR = 0.2  # all pairs together, beside 1 for all single variants
MAX_INPUTS = 15
MIN_INPUT_SPREAD = 0.003  # relative to the strongest variant's


@dataclass(frozen=True)
class Lead:
    """What the training part says of a gene."""

    linear: Array  # (2, m) weights of the dosages and the heterozygotes
    inputs: Array  # (k,) variants that act alone or in a pair
    emphasis: Array  # (k,) in (0, 1]: an input is scaled by it, which makes a doubtful variant dearer to use
    pair_evidence: float  # log Bayes factor that pairs add


def fit_linear_path(dosage: Tensor, y: Tensor, basis: Tensor, n_train: int, found: Screen) -> tuple[Lead, Array]:
    """The training part's lead, and the weights (2, m) from everyone."""
    m = len(dosage)
    pairs = found.pairs[:, np.argsort(-np.abs(found.training_pair_z), kind="stable")[:SCORED_PAIRS]]
    z = dosage.new_empty(2 * m + pairs.shape[1], len(y))
    torch.sub(dosage, dosage.new_tensor(found.mean[:, None]), out=z[:m])
    torch.sub(dosage, 1, out=z[m : 2 * m]).abs_().neg_().add_(1)
    first, second = torch.from_numpy(pairs).to(z.device)
    torch.mul(z[first], z[second], out=z[2 * m :])
    z.addmm_(z @ basis.T, basis, alpha=-1)

    training, held = _moments(z[:, :n_train], y[:n_train]), _moments(z[: 2 * m, n_train:], y[n_train:])
    single = Moments(training.gram[: 2 * m, : 2 * m], training.score[: 2 * m], training.squares, training.n)
    codings = Candidates.codings(m)
    alone, everyone = fit_sparse(single, codings), fit_sparse(single + held, codings)
    products = Candidates.single(np.arange(2 * m, len(z)), PAIR_PRIOR / max(len(found.pair_z), 1))
    joint = fit_sparse(training, codings + products)

    spread = joint.spread[: 4 * m].reshape(4, m).sum(0) + np.bincount(
        pairs.ravel(), np.tile(joint.spread[4 * m :], 2), m
    )
    inputs = np.argsort(-spread, kind="stable")[:MAX_INPUTS]
    inputs = np.sort(inputs[spread[inputs] > MIN_INPUT_SPREAD * spread.max()])
    emphasis = np.sqrt(spread[inputs] / max(spread.max(), 1e-12))
    lead = Lead(
        with_background(single, alone.weights, m).reshape(2, m),
        inputs,
        emphasis,
        joint.log_evidence - alone.log_evidence,
    )
    return lead, with_background(single + held, everyone.weights, m).reshape(2, m)


def _moments(z: Tensor, y: Tensor) -> Moments:
    return Moments(as_array(z @ z.T), as_array(z @ y), float(y @ y), len(y))
