"""The null model of a trait: its residuals, each person's variance, and the projection. Every test sits on it.

A column a, with the covariates projected out, has the score sum_i a_i r_i and the variance sum_i a_i^2 v_i. The
projection is unweighted, so traits on the same people share it. With relatives, the columns and the standardised
residuals are whitened first, and the same two formulas hold.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tltest.io.records import Array
from tltest.stats.families import Families
from tltest.stats.regression import (
    logistic_mean,
    orthonormal,
    project_out,
    rank_normal,
    relative_variance,
    variance_terms,
)
from tltest.stats.saddlepoint import Cumulants

MIN_CORRECTED = 2.0  # a smaller score is as good as normal
MIN_SHIFT = 0.02  # so is one that its skewness and kurtosis cannot move by this much


class Design:
    """What traits on the same people share: covariates (c, n) of full rank, and families if there are any."""

    def __init__(self, covariates: Array, families: Families | None = None) -> None:
        self.families = families
        self.basis = orthonormal(np.vstack([np.ones(covariates.shape[1]), covariates]))
        self.free = np.maximum(1 - (self.basis**2).sum(axis=0), 1e-6)  # the share of each person's variance left
        self.terms = variance_terms(covariates)

    def whiten(self, rows: Array, h: float) -> Array:
        return self.families.whiten(rows, h) if self.families else rows


@dataclass(frozen=True)
class Null:
    """The null models of t traits that have the same people and the same h."""

    design: Design
    h: float  # of the mixed model; 0 without relatives
    traits: Array  # (t,) rows of the values that were fitted
    basis: Array  # (c + 1, n) of the whitened covariates
    residuals: Array  # (t, n)
    variances: Array  # (t, n)
    uneven: Array  # (t,) whether the variance differs between people
    binary: Array  # (t,)
    order: Array  # (t, n) what the residuals' shape goes with: the chance of being a case, or else the variance
    raw: Array  # (t, n) residuals on the trait's own scale, whitened, for effect sizes

    @property
    def df(self) -> int:
        return self.basis.shape[1] - len(self.basis)

    @cached_property
    def probes(self) -> Array:
        """So that one pass over a gene gives what the covariates explain of it, its scores and its effects."""
        return np.vstack([self.basis, self.residuals, self.raw, *([self.basis * self.variances] if self.lone else [])])

    @cached_property
    def lone(self) -> bool:
        """One trait with uneven variances. That pass then gives its scores' variances too."""
        return len(self.traits) == 1 and not self.is_even

    @cached_property
    def weighted_basis_gram(self) -> Array:
        """Under a lone trait's variances."""
        return (self.basis * self.variances) @ self.basis.T

    @cached_property
    def raw_squares(self) -> Array:
        return np.einsum("tn,tn->t", self.raw, self.raw)

    @cached_property
    def shape(self) -> tuple[Array, Array]:
        """The standardised residuals' skewness and excess kurtosis, (t,) each."""
        s = self.residuals / np.sqrt(self.variances)
        s /= np.sqrt((s * s).mean(axis=1, keepdims=True))
        square = s * s
        return (square * s).mean(axis=1), (square * square).mean(axis=1) - 3

    @cached_property
    def bound(self) -> Array:
        """(t,) how far a variance that comes from the same residuals thins a score's tails; 1 for a normal trait.

        It takes (6 + 3 kurtosis) / n from the score's own kurtosis, which is nothing for a two-point distribution.
        """
        return np.where(self.binary, 0, (1 + self.shape[1] / 2).clip(0, 1.5))

    @cached_property
    def thinning(self) -> Array:
        """(t,) the same for a quadratic form, whose variances count as known where they differ between people."""
        return np.where(self.uneven, 0, np.minimum(self.bound, 1))

    @cached_property
    def is_even(self) -> bool:
        return not self.uneven.any()

    def shifts(self, size: Array, traits: Array) -> tuple[Array, Array]:
        """The most that skewness and that kurtosis can move a score of this size, after Cornish and Fisher."""
        skew, kurtosis = self.shape
        return np.abs(skew[traits]) * (size**2 - 1) / 6, np.abs(kurtosis[traits]) * size * (size**2 - 3) / 24

    @cached_property
    def normal_below(self) -> Array:
        """(t,) a size up to which any column's score is as good as normal."""
        sizes = MIN_CORRECTED + np.arange(40)[:, None] / 4
        return np.where(np.add(*self.shifts(sizes, np.arange(len(self.traits)))) <= MIN_SHIFT, sizes, sizes[0]).max(0)

    @cached_property
    def cumulants(self) -> Cumulants:
        return Cumulants(self.residuals, self.variances, self.order)


def fit_nulls(design: Design, values: Array, binary: Array) -> list[Null]:
    """The null models of traits (t, n), with binary ones as 0 and 1. Each depends on its own trait alone."""
    fits = [_fit(design, *trait) for trait in zip(values, binary, strict=True)]
    residuals, variances, order, uneven = map(np.array, zip(*fits, strict=True))
    sd = np.sqrt(variances)
    shared = design.families.best_h(residuals / sd, design.basis) if design.families else np.zeros(len(values))
    nulls = []
    for h in np.unique(shared).tolist():
        rows = np.flatnonzero(shared == h)
        basis = orthonormal(design.whiten(design.basis, h)) if h else design.basis
        own = project_out(basis, sd[rows] * design.whiten(residuals[rows] / sd[rows], h))
        level = (own * own).sum(axis=1) / (variances[rows] @ design.free)  # scales by the residual degrees of freedom
        raw = project_out(basis, design.whiten(values[rows], h))
        nulls.append(
            Null(
                design,
                h,
                rows,
                basis,
                own,
                variances[rows] * level[:, None],
                uneven[rows],
                binary[rows],
                order[rows],
                raw,
            )
        )
    return nulls


def model_traits(design: Design, values: Array, ranked: bool) -> Array:
    """What models are fitted to: traits (t, n) with the covariates regressed out, at unit variance."""
    residuals = project_out(design.basis, np.array([rank_normal(row) for row in values]) if ranked else values)
    return residuals / np.maximum(residuals.std(axis=1, keepdims=True), 1e-300)


def _fit(design: Design, values: Array, binary: bool) -> tuple[Array, Array, Array, bool]:
    """Residuals, relative variances, what to stratify by, and whether the variances differ."""
    if binary:
        mean = logistic_mean(design.basis, values)
        return values - mean, np.maximum(mean * (1 - mean), 1e-12), mean, len(design.basis) > 1
    ranks = rank_normal(values)
    residuals = project_out(design.basis, ranks)
    terms = np.vstack([design.terms, variance_terms((ranks - residuals)[None])])
    variance = relative_variance(residuals**2 / design.free, terms)
    relative = np.ones(len(values)) if variance is None else variance
    return residuals, relative, relative, variance is not None
