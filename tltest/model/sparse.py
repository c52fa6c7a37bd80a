"""A sparse linear fit from a Gram matrix: the sum of single effects (Wang, Sarkar, Carbonetto and Stephens 2020).

The trait is a sum of a few effects. Each belongs to one candidate column, and its posterior says which. The
posterior mean spreads an effect over variants that the source cannot tell apart, which is what carries best to a
cohort with other linkage disequilibrium.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from tltest.io.records import Array

MAX_EFFECTS = 8
MAX_SWEEPS = 30
TOLERANCE = 0.01  # on the change in an effect, in standard errors
MIN_SQUARES = 4.0  # a candidate with a smaller sum of squares rests on a handful of people
BACKGROUNDS = np.array([0.0, 6.0, 24.0, 96.0])  # noncentralities that a gene may hold beyond its sparse effects
CODING_PRIOR = (0.76, 0.06, 0.09, 0.09)  # additive, heterozygote, and each of the two homozygotes


@dataclass(frozen=True)
class Moments:
    """Sums over people, for b centred columns z and a centred trait y."""

    gram: Array  # (b, b) z z'
    score: Array  # (b,) z y
    squares: float  # y'y
    n: float

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.gram + other.gram, self.score + other.score, self.squares + other.squares, self.n + other.n)


@dataclass(frozen=True)
class Candidates:
    """Candidate c is `weights[0, c] * z[columns[0, c]] + weights[1, c] * z[columns[1, c]]`."""

    columns: Array  # (2, c)
    weights: Array  # (2, c)
    prior: Array  # (c,)

    @staticmethod
    def single(columns: Array, prior: float) -> "Candidates":
        weights = np.array([np.ones(len(columns)), np.zeros(len(columns))])
        return Candidates(np.array([columns, columns]), weights, np.full(len(columns), prior))

    @staticmethod
    def codings(m: int) -> "Candidates":
        """Four codings of each of m variants, from columns that hold their dosages and then their heterozygotes."""
        variant = np.tile(np.arange(m), 4)
        weights = np.repeat([[1, 0, 0.5, 0.5], [0, 1, -0.5, 0.5]], m, axis=1)
        return Candidates(np.array([variant, variant + m]), weights, np.repeat(CODING_PRIOR, m) / m)

    def __add__(self, other: "Candidates") -> "Candidates":
        return Candidates(
            np.hstack([self.columns, other.columns]),
            np.hstack([self.weights, other.weights]),
            np.hstack([self.prior, other.prior]),
        )

    def squares(self, gram: Array) -> Array:
        (i, j), (a, b) = self.columns, self.weights
        return a * a * gram[i, i] + 2 * a * b * gram[i, j] + b * b * gram[j, j]


@dataclass(frozen=True)
class SparseFit:
    weights: Array  # (b,) posterior mean for each column
    spread: Array  # (c,) posterior mean of the squared z-score that each candidate holds
    log_evidence: float  # the sum of the effects' log Bayes factors


def fit_sparse(moments: Moments, candidates: Candidates) -> SparseFit:
    """Add effects while one has a Bayes factor above 1, and refit each in turn on what the others leave."""
    squares = candidates.squares(moments.gram)
    usable = squares > MIN_SQUARES
    width = len(moments.score)
    if not usable.any() or moments.squares <= 0:
        return SparseFit(np.zeros(width), np.zeros(len(usable)), 0.0)
    columns, loadings = candidates.columns[:, usable], candidates.weights[:, usable] / np.sqrt(squares[usable])
    log_prior = np.log(candidates.prior[usable] / candidates.prior[usable].sum())
    weights, fitted = np.zeros((2, MAX_EFFECTS, width))
    spread, evidence = np.zeros((MAX_EFFECTS, len(usable))), np.zeros(MAX_EFFECTS)
    left, sd = moments.score.copy(), np.sqrt(moments.squares / moments.n)
    for _ in range(MAX_SWEEPS):
        change = 0.0
        for e in range(MAX_EFFECTS):
            left += fitted[e]
            mean, spread[e, usable], evidence[e] = _single_effect((loadings * left[columns]).sum(0) / sd, log_prior)
            new = np.bincount(columns.ravel(), (loadings * (mean * sd)).ravel(), width)
            new_fitted = moments.gram @ new
            change = max(change, (new - weights[e]) @ (new_fitted - fitted[e]) / sd**2)
            weights[e], fitted[e] = new, new_fitted
            left -= new_fitted
            if not evidence[e:].any():
                break
        explained = weights.sum(0) @ (moments.score + left)
        sd = np.sqrt(
            max(moments.squares - explained, 1e-3 * moments.squares) / max(moments.n - (evidence > 0).sum(), 1)
        )
        if change < TOLERANCE**2:
            break
    return SparseFit(weights.sum(0), spread.sum(0), float(evidence.sum()))


def with_background(moments: Moments, weights: Array, m: int) -> Array:
    """Add effects that are too small to tell apart: a ridge fit, on the first m columns, of what `weights` leave.

    Their total size is averaged over BACKGROUNDS by its likelihood.
    """
    left = moments.score - moments.gram @ weights
    length = np.sqrt(np.maximum(moments.gram.diagonal()[:m], MIN_SQUARES))
    values, vectors = np.linalg.eigh(moments.gram[:m, :m] / np.outer(length, length))
    scores, prior = left[:m] / length @ vectors, BACKGROUNDS[:, None] / m
    noise = max(moments.squares - weights @ (moments.score + left), 1e-3 * moments.squares) / moments.n
    shrink = prior / (1 + prior * values)
    chance = softmax((shrink * scores**2 / noise - np.log1p(prior * values)).sum(axis=1) / 2)
    return weights + np.pad(vectors @ (chance @ shrink * scores) / length, (0, len(weights) - m))


def _single_effect(z: Array, log_prior: Array) -> tuple[Array, Array, float]:
    """The posterior mean and mean square of one effect, and its log Bayes factor, under the best prior variance."""
    chi2 = z * z
    variance = max(chi2.max() - 1, 1.0) * np.array([[1.0], [0.5], [0.2]])
    log_factor = log_prior + 0.5 * (chi2 * (variance / (1 + variance)) - np.log1p(variance))
    top = log_factor.max(axis=1, keepdims=True)
    share = np.exp(log_factor - top)
    evidence = top[:, 0] + np.log(share.sum(axis=1))
    best = evidence.argmax()
    if evidence[best] <= 0:
        return np.zeros_like(z), np.zeros_like(z), 0.0
    chance, shrink = share[best] / share[best].sum(), variance[best, 0] / (1 + variance[best, 0])
    return chance * shrink * z, chance * shrink * (shrink * chi2 + 1), float(evidence[best])
