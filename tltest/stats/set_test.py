"""The test of a set of columns that needs no source: a variance component, and ACAT-V."""

from collections.abc import Sequence

import numpy as np

from tltest.io.records import Array
from tltest.stats.scores import Scores
from tltest.stats.tails import cauchy, chi2_mixture, two_sided

SIGNAL = 20.0  # the total noncentrality that the variance-component test is most powerful against
MIN_EXACT = 1.25  # standard deviations above its mean from which a quadratic form takes each trait's own covariance


def set_tests(sets: Sequence[Scores]) -> list[Array]:
    """Each set's log p (t,): a variance-component test for many small effects, combined with ACAT-V for one large one.

    The tails of several sets cost little more than those of one.
    """
    traits = [len(scores.null.traits) for scores in sets]
    z, sizes = _stacked([scores.z.T for scores in sets], traits), np.repeat(list(map(len, sets)), traits)
    single = cauchy(two_sided(z.T), np.arange(z.shape[1])[:, None] < sizes)
    both = np.where(sizes > 1, cauchy(np.array([single, variance_component(*sets)])), single)
    return np.split(both, np.cumsum(traits[:-1]))


def variance_component(*sets: Scores) -> Array:
    """The likelihood-ratio test against normal effects of total size SIGNAL, for each trait of each set in turn."""
    q, weights, inverse_df = zip(*map(_quadratic_form, sets), strict=True)
    return chi2_mixture(np.concatenate(q), _stacked(weights, list(map(len, q))), np.concatenate(inverse_df))


def _quadratic_form(scores: Scores) -> tuple[Array, Array, Array]:
    """Q = z' (I + tau R)^-1 z, with the weights and 1 / df of its null distribution.

    SKAT is its limit at tau = 0. That is best against a vanishing signal, and spends nearly all its weight on the
    largest blocks of linkage disequilibrium. Any fixed matrix gives a valid test, so all traits share the
    unweighted R. Where variances differ, a Q that could be significant gets the eigenvalues of its own covariance.
    """
    values, vectors = _spectrum(scores)
    damping = 1 / (1 + values * (SIGNAL / values.sum()))
    loadings = (vectors * np.sqrt(damping)).T * (np.sqrt(scores.gram.diagonal()) / scores.unit)
    components, null = loadings @ scores.corrected, scores.null
    q, weights = (components * components).sum(axis=0), values * damping
    inverse_df = np.where(null.uneven, 0, np.minimum(null.bound, 1) / scores.df)
    exact = null.uneven & (q > weights.sum() + MIN_EXACT * (2 * weights @ weights) ** 0.5)
    if not exact.any():
        return q, weights[None], inverse_df
    own = np.tile(weights, (len(q), 1))
    own[exact] = np.linalg.eigvalsh(scores.covariances(loadings, np.flatnonzero(exact))).clip(0)
    return q, own, inverse_df


def _spectrum(scores: Scores) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of R that are not rounding noise, from the smaller of the two Gram matrices."""
    m, n = scores.rows.shape
    if m <= n:
        values, vectors = np.linalg.eigh(scores.gram / (scores.unit[:, None] * scores.unit))
    else:
        columns = scores.columns() / scores.unit[:, None]
        values, people = np.linalg.eigh(columns.T @ columns)
        vectors = columns @ people / np.sqrt(np.maximum(values, 1e-300))
    first = values.searchsorted(1e-8 * values[-1])
    return values[first:], vectors[:, first:]


def _stacked(blocks: Sequence[Array], heights: Sequence[int]) -> Array:
    """Blocks of unequal width, each broadcast to its height, one below the other and padded with zeros."""
    result, start = np.zeros((sum(heights), max(block.shape[1] for block in blocks))), 0
    for block, height in zip(blocks, heights, strict=True):
        result[start : start + height, : block.shape[1]] = block
        start += height
    return result
