"""Refit the output layer on frozen features: a small convex problem, solved from each fold's sums.

With A the features' covariance and b their covariance with the trait, the weights minimise

    w' A w - 2 b' w + lambda sum_j sqrt((w_j - anchor_j)^2 + EPS).

Arrays have g genes, then t traits, then folds or sets of folds on their leading axes; a 1 broadcasts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tltest.io.records import Array

EPS = 1e-6  # smooths the group lasso at 0, here and in the network
GAIN = 5.0  # one output weight carries a whole effect, which a network spreads over three layers; lambda grows by this
RIDGE = 1e-4  # hidden units can be collinear


@dataclass(frozen=True)
class Sums:
    """Sums over the people of each of k folds, for f features and the constant 1 after them."""

    gram: Array  # (g, 1, k, f + 1, f + 1)
    cross: Array  # (g, t, k, f + 1) with the trait
    squares: Array  # (g, t, k) of the trait

    @staticmethod
    def of(features: Array, traits: Array, folds: Sequence[slice], squares: Array) -> "Sums":
        """One gene's, from features (f, n) and traits (t, n), whose `squares` (t, k) all genes share."""
        rows = np.vstack([features, np.ones(features.shape[1])])
        gram = np.array([rows[:, fold] @ rows[:, fold].T for fold in folds])
        cross = np.stack([traits[:, fold] @ rows[:, fold].T for fold in folds], axis=1)
        return Sums(gram[None, None], cross[None], squares[None])

    @staticmethod
    def stack(genes: Sequence["Sums"]) -> "Sums":
        return Sums(*(np.concatenate([getattr(gene, name) for gene in genes]) for name in ("gram", "cross", "squares")))

    @property
    def n(self) -> Array:
        return self.gram[..., -1, -1]

    def over(self, members: Array) -> "Sums":
        """The sums of s sets of folds, from their `members` (s, k)."""
        gram = np.einsum("sk,gtkij->gtsij", members, self.gram)
        return Sums(gram, members @ self.cross, self.squares @ members.T)

    def centred(self) -> tuple[Array, Array, Array]:
        """The features' covariance, their covariance with the trait, and the trait's variance."""
        n = np.maximum(self.n, 1)[..., None]
        means, mean = self.gram[..., -1, :-1] / n, self.cross[..., -1:] / n
        covariance = self.gram[..., :-1, :-1] / n[..., None] - means[..., None] * means[..., None, :]
        return covariance, self.cross[..., :-1] / n - means * mean, (self.squares[..., None] / n - mean**2)[..., 0]

    def error(self, weights: Array) -> Array:
        """The sum of squared errors under `weights` (..., f + 1), whose last is the intercept."""
        return self.squares + (((self.gram @ weights[..., None])[..., 0] - 2 * self.cross) * weights).sum(axis=-1)


def cross_validate(sums: Sums, anchor: Array, lambdas: Sequence[float], on_test: bool) -> Array:
    """Each fold's weights (g, t, k, f + 1), fitted on the other folds, for an `anchor` (g, f).

    Lambda is chosen by cross-validation among those other folds or, `on_test`, by the fold's own error.
    """
    k = sums.n.shape[-1]
    training, grid = sums.over(1 - np.eye(k)), _grid(lambdas)
    if on_test:
        errors = sums.error(_solve(training, anchor, grid))
    else:
        first, second = np.eye(k)[np.array(list(combinations(range(k), 2))).T]
        weights = _solve(sums.over(1 - first - second), anchor, grid)
        errors = sums.over(first).error(weights) @ second + sums.over(second).error(weights) @ first
    return _solve(training, anchor, grid.ravel()[errors.argmin(axis=0)])


def fit_output(sums: Sums, anchor: Array, lambdas: Sequence[float]) -> tuple[Array, Array]:
    """The weights (g, t, f + 1) from all folds, and their lambda (g, t), chosen by cross-validation."""
    k, grid = sums.n.shape[-1], _grid(lambdas)
    errors = sums.error(_solve(sums.over(1 - np.eye(k)), anchor, grid)).sum(axis=-1)
    chosen = grid.ravel()[errors.argmin(axis=0)]
    return _solve(sums.over(np.ones((1, k))), anchor, chosen[..., None])[:, :, 0], chosen


def _grid(lambdas: Sequence[float]) -> Array:
    """On a new leading axis, the strongest first, so that it wins ties."""
    return np.sort(lambdas)[::-1].reshape(-1, 1, 1, 1)


def _solve(sums: Sums, anchor: Array, lambdas: Array) -> Array:
    covariance, cross, _ = sums.centred()
    n, anchor = np.maximum(sums.n, 1), anchor[:, None, None]
    pull = cross - (covariance @ anchor[..., None])[..., 0]
    weights = anchor + _minimise(covariance, pull, GAIN * lambdas / np.sqrt(n))
    intercept = (sums.cross[..., -1] - (sums.gram[..., -1, :-1] * weights).sum(axis=-1)) / n
    return np.concatenate([weights, intercept[..., None]], axis=-1)


def _minimise(a: Array, b: Array, penalty: Array) -> Array:
    """Minimise d' a d - 2 b' d + penalty sum(sqrt(d^2 + EPS)) for each problem, until its own gradient vanishes.

    Newton's method with the penalty's slope as a second unknown (Chan, Golub and Mulet 1999) needs about ten steps,
    where reweighting needs hundreds.
    """
    f, shape = b.shape[-1], np.broadcast_shapes(b.shape[:-1], penalty.shape)
    a = np.broadcast_to(a + RIDGE * np.eye(f), (*shape, f, f)).reshape(-1, f, f)
    b = np.broadcast_to(b, (*shape, f)).reshape(-1, f)
    half = np.broadcast_to(penalty / 2, shape).reshape(-1, 1)
    result, rows = np.zeros(b.shape), np.arange(len(b))
    d, slope = np.zeros((2, *b.shape))
    for _ in range(200):
        size = np.sqrt(d * d + EPS)
        gradient = np.einsum("pij,pj->pi", a, d) - b + half * d / size
        result[rows], going = d, np.abs(gradient).max(axis=1) > 1e-9
        if not going.any():
            break
        if not going.all():
            rows, a, b, half, d, slope, size, gradient = (
                x[going] for x in (rows, a, b, half, d, slope, size, gradient)
            )
        bend = (1 - slope * d / size) / size
        hessian = a.copy()
        hessian.reshape(-1, f * f)[:, :: f + 1] += half * bend
        step = -np.linalg.solve(hessian, gradient[..., None])[..., 0]
        change = d / size + bend * step - slope
        room = (np.sign(change) - slope) / np.where(change == 0, 1, change)
        slope = slope + np.where(change == 0, 1, 0.99 * room).clip(max=1) * change
        d = d + step
    return result.reshape(*shape, f)
