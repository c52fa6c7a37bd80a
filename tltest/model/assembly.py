"""Put a linear path and a network together as the model that a checkpoint holds."""

from dataclasses import dataclass

import numpy as np

from tltest.io.records import Array, GeneModel
from tltest.model.features import hidden_units, linear_path
from tltest.model.screen import Screen
from tltest.model.sparse import Moments
from tltest.model.training import Problem, Trained

MAX_USED = 256  # variants in the linear path
NEGLIGIBLE = 3e-4  # a variant's weight, beside the sum of all weights, both per standard deviation
CONSTANT = 1e-4  # a feature with a smaller standard deviation is rounding noise


@dataclass(frozen=True)
class LinearPart:
    weights: Array  # (2, m)
    centre: float
    scale: float
    slope: Array  # (m,) as in GeneModel
    curvature: Array

    @staticmethod
    def additive(weights: Array, mean: Array, moments: Moments) -> "LinearPart":
        """From weights (m,) of dosages that have this `mean` and, once centred, these `moments`."""
        sd = np.sqrt(moments.gram.diagonal() / moments.n)
        both = _trimmed(np.array([weights, np.zeros_like(weights)]), sd)
        variance = both[0] @ moments.gram @ both[0] / moments.n
        return LinearPart(both, both[0] @ mean, np.sqrt(max(variance, 0)), both[0] * sd, both[1])

    @staticmethod
    def measured(weights: Array, dosage: Array, found: Screen) -> "LinearPart":
        """At frequency f, a heterozygote coding is 1 - 2f times the dosage, plus a rest with SD 2f(1 - f)."""
        weights = _trimmed(weights, found.sd)
        used, f = weights.any(axis=0), found.mean / 2
        prediction = linear_path(weights[:, used], dosage[used]).astype(np.float64)
        slope = (weights[0] + weights[1] * (1 - 2 * f)) * found.sd
        additive = (slope / found.sd) @ found.additive.gram @ (slope / found.sd) / found.additive.n
        curvature = _shared_out(prediction.var() - additive, np.abs(weights[1]) * 2 * f * (1 - f))
        return LinearPart(weights, prediction.mean(), prediction.std(), slope, curvature)


@dataclass(frozen=True)
class NetworkPart:
    network: Trained
    problem: Problem
    inputs: Array  # (k,) rows of the gene's variants
    shift: Array  # (k,) an input is (dosage - shift) * gain
    gain: Array
    mix: float


def assemble(sd: Array, linear: LinearPart | None, part: NetworkPart | None) -> GeneModel:
    weights, (slope, curvature) = np.zeros((0, len(sd))), np.zeros((2, len(sd)))
    centre, scale, output = [], [], []
    inputs: Array = np.zeros(0, int)
    hidden: tuple[Array, ...] = ()
    if linear is not None:
        share = 1 - part.mix if part else 1.0
        weights, centre, scale, output = linear.weights, [linear.centre], [linear.scale], [share]
        slope, curvature = share * linear.slope, share**2 * linear.curvature
    if part is not None:
        w1, b1, w2, b2 = part.network.hidden
        on_dosages = w1 * part.gain
        inputs, hidden = (
            part.inputs,
            tuple(w.astype(np.float32) for w in (on_dosages, b1 - on_dosages @ part.shift, w2, b2)),
        )
        units = hidden_units(part.network.hidden, part.problem.x).astype(np.float64)
        people = part.problem.count / part.problem.count.sum()
        means = units @ people
        units -= means[:, None]
        centre, scale = [*centre, *means], [*scale, *np.sqrt(units**2 @ people)]
        output = [*output, *(part.mix * part.network.output)]
        own_slope, own_curvature = _additive_share(part, part.mix * part.network.output @ units, people)
        slope[inputs] += own_slope * part.gain * sd[inputs]
        curvature[inputs] += own_curvature
    used = np.union1d(np.flatnonzero(weights.any(axis=0)), inputs)
    live = np.array(scale) > CONSTANT
    return GeneModel(
        used=used,
        linear=weights[:, used].astype(np.float32),
        inputs=np.searchsorted(used, inputs),
        hidden=hidden,
        centre=np.array(centre),
        scale=np.where(live, scale, np.inf),
        output=np.where(live, np.multiply(output, scale), 0.0),
        slope=slope[used],
        curvature=curvature[used],
    )


def _additive_share(part: NetworkPart, prediction: Array, people: Array) -> tuple[Array, Array]:
    """A ridge fit of the network's prediction on its inputs, and what is left, shared out by their weights."""
    x = part.problem.x
    gram = (x * people) @ x.T
    slope = np.linalg.solve(gram + 1e-3 * np.eye(len(x)), x @ (people * prediction))
    left = (prediction - slope @ x) ** 2 @ people
    return slope, _shared_out(left, np.linalg.norm(part.network.hidden[0], axis=0) * np.sqrt(np.diag(gram)))


def _trimmed(weights: Array, sd: Array) -> Array:
    size = np.abs(weights).sum(axis=0) * sd
    kept = np.argsort(-size, kind="stable")[:MAX_USED]
    return weights * np.isin(np.arange(len(sd)), kept[size[kept] > NEGLIGIBLE * size.sum()])


def _shared_out(total: float, claims: Array) -> Array:
    return max(total, 0.0) * claims / max(claims.sum(), 1e-300)
