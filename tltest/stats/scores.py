"""Normal scores of a set of columns against the traits of one null model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tltest.io.records import Array
from tltest.stats.null import Null

MIN_LEFT = 1e-4  # a column that keeps less of its variance after a projection is dropped
MIN_CORRECTED = 2.0  # a smaller score is as good as normal
MIN_SHIFT = 0.02  # so is one that its skewness and kurtosis cannot move by this much
ELEMENTS, SEARCHES = 2**15, 128  # how much is binned, and how many saddlepoints are sought, at a time in the cache


@dataclass(frozen=True)
class Scores:
    """m columns against t traits.

    After `without`, trait t's column j is `rows[j] - along[j, t] * removed`; `along` is 0 under even variances.
    """

    null: Null
    rows: Array  # (m, n) the columns before their projection, which most normal traits never need written out
    explained: Array  # (m, c) their coordinates on the covariates' basis; (m, 0) once they are projected
    gram: Array  # (m, m) of the columns, unweighted
    unit: Array  # (m,) the length of each column before `removed` was taken out
    score: Array  # (m, t)
    variance: Array  # (m, t)
    removed: Array | None = None  # (n,)
    along: Array | None = None  # (m, t)
    widening: Array | float = 1.0  # (m, t) of each score's SD, once the score of `removed` is known

    @staticmethod
    def of(null: Null, rows: Array) -> tuple["Scores", Array]:
        """The scores of those `rows` (r, n) that the covariates do not explain, and which they are."""
        rows = null.design.whiten(rows.astype(np.float64), null.h)
        products, gram = rows @ null.basis_and_residuals.T, rows @ rows.T
        explained, score = products[:, : len(null.basis)], products[:, len(null.basis) :]
        total = gram.diagonal().copy()
        gram -= explained @ explained.T
        kept = np.flatnonzero(gram.diagonal() > MIN_LEFT * (total - explained[:, 0] ** 2) + 1e-10 * total)
        if len(kept) < len(rows):
            rows, explained, score, gram = rows[kept], explained[kept], score[kept], gram[np.ix_(kept, kept)]
        if null.uneven.any():
            rows -= explained @ null.basis
            explained, variance = explained[:, :0], (rows * rows) @ null.variances.T
        else:
            variance = gram.diagonal()[:, None] * null.variances[:, 0]
        return Scores(null, rows, explained, gram, np.sqrt(gram.diagonal()), score, variance), kept

    def __len__(self) -> int:
        return len(self.rows)

    def columns(self, which: Array | slice = slice(None)) -> Array:
        """With the covariates projected out."""
        return self.rows[which] - self.explained[which] @ self.null.basis if self.explained.size else self.rows[which]

    def without(self, other: "Scores") -> "Scores":
        """What these columns add to the one column of `other`: scores that are uncorrelated with its score.

        The column is taken out of the columns, not its score out of their corrected scores. That would divide the
        corrections' differences by a variance near 0.
        """
        removed = other.columns()[0]
        cross = self.rows @ removed
        gram = self.gram - np.outer(cross, cross) / other.gram[0, 0]
        kept = np.flatnonzero(gram.diagonal() > 10 * MIN_LEFT * self.gram.diagonal())
        shared = (cross / other.gram[0, 0])[kept, None]
        columns = self.columns(kept) - shared * removed
        along = (columns * removed) @ self.null.variances.T / other.variance
        score = self.score[kept] - (shared + along) * other.score
        variance = np.maximum(self.variance[kept] - (shared + along) ** 2 * other.variance, 1e-9 * self.variance[kept])
        gram, widening = gram[np.ix_(kept, kept)], _widening(columns, other)
        return Scores(
            self.null, columns, columns[:, :0], gram, self.unit[kept], score, variance, removed, along, widening
        )

    def covariances(self, loadings: Array, traits: Array) -> Array:
        """(traits, k, k): the exact covariance of `loadings @ z`, for loadings (k, m), under each trait's variances."""
        result = np.empty((len(traits), len(loadings), len(loadings)))
        for covariance, t in zip(result, traits, strict=True):
            weighted = self.columns() * np.sqrt(self.null.variances[t])
            gram = weighted @ weighted.T
            if self.removed is not None and self.along is not None:
                gram -= np.outer(self.along[:, t], self.along[:, t]) * (self.removed**2 @ self.null.variances[t])
            scaled = loadings / np.sqrt(self.variance[:, t])
            covariance[:] = scaled @ gram @ scaled.T
        return result

    @property
    def df(self) -> int:
        return self.null.df - (self.removed is not None)

    @cached_property
    def corrected(self) -> Array:
        """(m, t) scores as a normal trait would give them: the root of df times a correlation."""
        z = self.score / np.sqrt(self.variance)
        rows, traits = self._doubtful(z)
        for start in range(0, len(rows), SEARCHES):
            j, t = rows[start : start + SEARCHES], traits[start : start + SEARCHES]
            z[j, t] = self._saddlepoint(j, t, z[j, t])
        return z / self.widening

    @cached_property
    def z(self) -> Array:
        """(m, t) scores that are standard normal under the null, also in their tails: Student's t, transformed."""
        r2 = (self.score**2 / (self.variance * self.widening**2 * self.df)).clip(1e-12, 1 - 1e-9)
        return self.corrected * (1 + self.null.bound * (np.sqrt(-(1 - 1.5 / self.df) * np.log1p(-r2) / r2) - 1))

    def _saddlepoint(self, rows: Array, traits: Array, z: Array) -> Array:
        cumulants, step = self.null.cumulants, max(1, ELEMENTS // self.rows.shape[1])
        chunks = (slice(start, start + step) for start in range(0, len(rows), step))
        share, jump = np.hstack([cumulants.binned(self._own_columns(rows[c], traits[c]), traits[c]) for c in chunks])
        return cumulants.normal_scores(share, jump, traits, z)

    def _own_columns(self, rows: Array, traits: Array) -> Array:
        if self.removed is None or self.along is None:
            return self.columns(rows)
        return self.columns(rows) - self.along[rows, traits][:, None] * self.removed

    def _doubtful(self, z: Array) -> tuple[Array, Array]:
        """The scores whose Cornish-Fisher shift may matter, by a bound from each column's largest entry."""
        rows, traits = np.nonzero(np.abs(z) > MIN_CORRECTED)
        size, (skew, kurtosis) = np.abs(z[rows, traits]), self.null.shape
        third, fourth = np.abs(skew[traits]) * (size**2 - 1) / 6, np.abs(kurtosis[traits]) * size * (size**2 - 3) / 24
        possible = third + fourth > MIN_SHIFT
        rows, traits, third, fourth = rows[possible], traits[possible], third[possible], fourth[possible]
        if not len(rows):
            return rows, traits
        needed, place = np.unique(rows, return_inverse=True)
        peak = (np.abs(self.columns(needed)).max(axis=1) / np.sqrt(self.gram.diagonal()[needed]))[place]
        doubtful = third * peak + fourth * peak**2 > MIN_SHIFT
        return rows[doubtful], traits[doubtful]


def _widening(columns: Array, given: Scores) -> Array:
    """Uncorrelated is not independent: where carriers hold more cases, contrasts among them vary more, too.

    The root mean square (m, t) of each column's score given the score of `given`, to the fourth cumulant. What
    that score explains of the trait's variance is no longer there to vary.
    """
    f, z = given.columns()[0] / given.unit[0], given.score[0] / np.sqrt(given.variance[0])
    skew, kurtosis = given.null.shape
    total, third, fourth = np.array([np.ones(len(f)), f, f * f]) @ (columns * columns).T
    shift = np.outer(columns @ (f * f) / np.sqrt(total), skew * (z * z - 1) / 2)
    spread = np.outer(third / total, skew * z) + np.outer(
        fourth / total, (kurtosis - skew**2).clip(0) * (z * z - 1) / 2
    )
    left = 1 - given.null.bound.clip(max=1) * np.minimum((z * z - 1) / (given.df - 1), 0.99)
    return np.sqrt(np.maximum(1 + spread + shift**2, 1) * left)


def effects(scores: Scores, trait: int) -> tuple[Array, Array]:
    """Each column's effect and standard error: by least squares on the trait's own scale, or one-step log odds."""
    null, squares = scores.null, scores.gram.diagonal()
    if null.binary[trait]:
        variance = scores.variance[:, trait]
        return scores.score[:, trait] / variance, variance**-0.5
    raw = null.raw[trait]
    effect = scores.rows @ raw / squares
    return effect, np.sqrt(np.maximum(raw @ raw / squares - effect**2, 0) / (null.df - 1))
