"""The test of a set of columns that needs no source: a variance component, and ACAT-V."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg.lapack import dpotrf, dsyev, dtrtrs

from tltest.io.records import Array
from tltest.stats.scores import Scores, thinned
from tltest.stats.tails import cauchy, chi2_mixture, two_sided

SIGNAL = 20.0  # the total noncentrality that the variance-component test is most powerful against
MIN_EXACT = 1.25  # standard deviations above its mean from which a quadratic form takes each trait's own covariance
NOISE = 1e-8  # of the largest eigenvalue: a smaller one is rounding


def set_tests(sets: Sequence[Scores]) -> list[Array]:
    """Each set's log p (t,): a variance-component test for many small effects, combined with ACAT-V for one large one.

    The tails of several sets cost little more than those of one.
    """
    traits = [len(scores.null.traits) for scores in sets]
    corrected, plain = (_stacked([getattr(each, name).T for each in sets], traits) for name in ("corrected", "plain"))
    sizes, df = np.repeat([(len(scores), scores.df) for scores in sets], traits, axis=0).T
    z = thinned(corrected.T, plain.T, df, np.concatenate([scores.null.bound for scores in sets]))
    single = cauchy(two_sided(z), np.arange(len(z))[:, None] < sizes)
    both = np.where(sizes > 1, cauchy(np.array([single, variance_component(*sets)])), single)
    return [both[start:stop] for start, stop in pairwise([0, *accumulate(traits)])]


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
    (weights, load), null = _damped(scores), scores.null
    components = load(scores.corrected)
    q, inverse_df = (components * components).sum(axis=0), null.thinning / scores.df
    if null.is_even:
        return q, weights[None], inverse_df
    exact = null.uneven & (q > weights.sum() + MIN_EXACT * (2 * weights @ weights) ** 0.5)
    own = weights[None].repeat(len(q), axis=0)
    if exact.any():
        own[exact] = np.linalg.eigvalsh(scores.covariances(load(np.eye(len(scores))), np.flatnonzero(exact))).clip(0)
    return q, own, inverse_df


def _damped(scores: Scores) -> tuple[Array, Callable[[Array], Array]]:
    """Q's weights (k,), and the linear map from z (m, t) to the components (k, t) whose squares sum to Q.

    Eigenvectors cost more than the values. They are needed only to leave out the directions that R lacks.
    """
    (m, n), r = scores.rows.shape, scores.gram / (scores.unit[:, None] * scores.unit)
    if scores.removed is None and m < n and _cholesky(r.copy(), -NOISE * m) is not None:
        tau, values = SIGNAL / m, dsyev(r, compute_v=False)[0]
        factor = _cholesky(tau * r, 1)
        return values / (1 + tau * values), lambda z: dtrtrs(factor, z, trans=True)[0]
    values, vectors = _spectrum(scores, r)
    tau = SIGNAL / values.sum()
    loadings = (vectors / np.sqrt(1 + tau * values)).T * np.sqrt(r.diagonal())
    return values / (1 + tau * values), loadings.__matmul__


def _cholesky(matrix: Array, shift: float) -> Array | None:
    """The upper factor of the matrix plus `shift` times I, in its place. None where that is not positive definite."""
    matrix.ravel()[:: len(matrix) + 1] += shift
    factor, failed = dpotrf(matrix.T, overwrite_a=True)
    return None if failed else factor


def _spectrum(scores: Scores, r: Array) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of R that are not rounding noise, from the smaller of the two Gram matrices."""
    m, n = scores.rows.shape
    if m <= n:
        values, vectors = np.linalg.eigh(r)
    else:
        columns = scores.columns() / scores.unit[:, None]
        values, people = np.linalg.eigh(columns.T @ columns)
        vectors = columns @ people / np.sqrt(np.maximum(values, 1e-300))
    first = values.searchsorted(NOISE * values[-1])
    return values[first:], vectors[:, first:]


def _stacked(blocks: Sequence[Array], heights: Sequence[int]) -> Array:
    """Blocks of unequal width, each broadcast to its height, one below the other and padded with zeros."""
    result, start = np.zeros((sum(heights), max(block.shape[1] for block in blocks))), 0
    for block, height in zip(blocks, heights, strict=True):
        result[start : start + height, : block.shape[1]] = block
        start += height
    return result
