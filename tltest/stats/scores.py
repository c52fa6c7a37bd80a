"""Normal scores of a set of columns against the traits of one null model."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from tltest.io.records import Array
from tltest.stats.null import MIN_SHIFT, Null

MIN_LEFT = 1e-4  # a column that keeps less of its variance after a projection is dropped
MIN_DIFFERENCE = 1e-6  # of the sums that it is taken from; it then keeps eight digits or more
BLOCK, MIN_BLOCK = 2**18, 1024  # elements and people
ELEMENTS, SEARCHES = 2**15, 128  # how much is binned, and how many saddlepoints are sought, at a time in the cache


@dataclass(frozen=True)
class Scores:
    """m columns against t traits.

    After `without`, trait t's column j is `rows[j] - along[j, t] * removed`; `along` is 0 under even variances.
    """

    null: Null
    rows: Array  # (m, n) as given, before their projection, which most normal traits never need written out
    explained: Array  # (m, c) their coordinates on the covariates' basis; (m, 0) once they are projected
    gram: Array  # (m, m) of the columns, unweighted
    unit: Array  # (m,) the length of each column before `removed` was taken out
    score: Array  # (m, t)
    variance: Array  # (m, t)
    raw_score: Array  # (m, t) against the traits on their own scale
    removed: Array | None = None  # (n,)
    along: Array | None = None  # (m, t)
    widening: Array | float = 1.0  # (m, t) of each score's SD, once the score of `removed` is known

    @staticmethod
    def of(null: Null, rows: Array) -> tuple["Scores", Array]:
        """The scores of those `rows` (r, n) that the covariates do not explain, and which they are."""
        rows = null.design.whiten(rows, null.h)
        (c, t), (gram, products) = (len(null.basis), len(null.traits)), _products(rows, null)
        explained, total = products[:, :c], gram.diagonal()
        gram = gram - explained @ explained.T
        (kept,) = (gram.diagonal() > MIN_LEFT * (total - explained[:, 0] ** 2) + 1e-10 * total).nonzero()
        if len(kept) < len(rows):
            rows, explained, products, gram = rows[kept], explained[kept], products[kept], gram[np.ix_(kept, kept)]
        if null.is_even:
            variance = gram.diagonal()[:, None] * null.variances[:, 0]
        else:
            variance = _uneven_variance(null, rows, explained, products[:, c + 2 * t :])
        score, raw_score = products[:, c : c + t], products[:, c + t : c + 2 * t]
        return Scores(null, rows, explained, gram, np.sqrt(gram.diagonal()), score, variance, raw_score), kept

    def __len__(self) -> int:
        return len(self.rows)

    def columns(self, which: Array | slice = slice(None), people: slice = slice(None)) -> Array:
        """With the covariates projected out."""
        rows = self.rows[which, people]
        return _left(rows, self.explained[which], self.null.basis[:, people]) if self.explained.size else rows

    @property
    def centred_gram(self) -> Array:
        """Of the rows as given, less their means. Only for unrelated people, whose basis starts with the constant."""
        return self.gram + self.explained[:, 1:] @ self.explained[:, 1:].T

    @cached_property
    def projected(self) -> Array:
        """All the columns, for those who need them more than once."""
        return self.columns()

    def without(self, other: "Scores") -> "Scores":
        """What these columns add to the one column of `other`: scores that are uncorrelated with its score.

        The column is taken out of the columns, not its score out of their corrected scores. That would divide the
        corrections' differences by a variance near 0.
        """
        removed = other.projected[0]
        cross = self.projected @ removed
        gram = self.gram - np.outer(cross, cross) / other.gram[0, 0]
        kept = np.flatnonzero(gram.diagonal() > 10 * MIN_LEFT * self.gram.diagonal())
        shared = (cross / other.gram[0, 0])[kept, None]
        columns = self.projected[kept]
        columns -= shared * removed
        along = columns @ (self.null.variances * removed).T / other.variance
        score = self.score[kept] - (shared + along) * other.score
        variance = np.maximum(self.variance[kept] - (shared + along) ** 2 * other.variance, 1e-9 * self.variance[kept])
        sums = gram[np.ix_(kept, kept)], self.unit[kept], score, variance, self.raw_score[kept]
        return Scores(self.null, columns, columns[:, :0], *sums, removed, along, _widening(columns, other))

    def covariances(self, loadings: Array, traits: Array) -> Array:
        """(traits, k, k): the exact covariance of `loadings @ z`, for loadings (k, m), under each trait's variances."""
        grams = np.zeros((len(traits), len(self), len(self)))
        for people in _blocks(self.rows):
            columns = self.columns(people=people)
            for gram, t in zip(grams, traits, strict=True):
                weighted = columns * np.sqrt(self.null.variances[t, people])
                gram += weighted @ weighted.T
        if self.removed is not None and self.along is not None:
            along, squares = self.along.T[traits], self.null.variances[traits] @ self.removed**2
            grams -= along[:, :, None] * along[:, None] * squares[:, None, None]
        scaled = loadings / np.sqrt(self.variance.T[traits, None])
        return scaled @ grams @ scaled.transpose(0, 2, 1)

    @property
    def df(self) -> int:
        return self.null.df - (self.removed is not None)

    @cached_property
    def plain(self) -> Array:
        """(m, t) each score over its standard deviation."""
        return self.score / (np.sqrt(self.variance) * self.widening)

    @cached_property
    def corrected(self) -> Array:
        """(m, t) scores as a normal trait would give them: the root of df times a correlation."""
        z = self.plain * self.widening
        if not np.count_nonzero(large := np.abs(z) > self.null.normal_below):
            return self.plain
        rows, traits, columns, places = self._doubtful(z, *large.nonzero())
        for start in range(0, len(rows), SEARCHES):
            j, t, place = (each[start : start + SEARCHES] for each in (rows, traits, places))
            z[j, t] = self._saddlepoint(columns, place, j, t, z[j, t])
        return z / self.widening

    @property
    def z(self) -> Array:
        """(m, t) scores that are standard normal under the null, also in their tails."""
        return thinned(self.corrected, self.plain, self.df, self.null.bound)

    def _saddlepoint(self, columns: Array, places: Array, rows: Array, traits: Array, z: Array) -> Array:
        cumulants, step, binned = self.null.cumulants, max(1, ELEMENTS // self.rows.shape[1]), []
        for chunk in (slice(start, start + step) for start in range(0, len(rows), step)):
            own = columns[places[chunk]]
            if self.removed is not None and self.along is not None:
                own -= self.along[rows[chunk], traits[chunk]][:, None] * self.removed
            binned.append(cumulants.binned(own, traits[chunk]))
        share, jump = np.hstack(binned)
        return cumulants.normal_scores(share, jump, traits, z)

    def _doubtful(self, z: Array, rows: Array, traits: Array) -> tuple[Array, Array, Array, Array]:
        """Of these scores, those whose Cornish-Fisher shift may matter, by a bound from each column's largest entry.

        Their rows and traits, some of the columns, and each score's place among those.
        """
        third, fourth = self.null.shifts(np.abs(z[rows, traits]), traits)
        needed, place = np.unique(rows, return_inverse=True)
        columns = self.columns(needed)
        peak = (np.maximum(columns.max(axis=1), -columns.min(axis=1)) / np.sqrt(self.gram.diagonal()[needed]))[place]
        doubtful = third * peak + fourth * peak**2 > MIN_SHIFT
        return rows[doubtful], traits[doubtful], columns, place[doubtful]


def thinned(corrected: Array, plain: Array, df: Array | int, bound: Array) -> Array:
    """Scores (m, t) whose variance comes from the same residuals, made normal: Student's t, transformed."""
    r2 = (plain**2 / df).clip(1e-12, 1 - 1e-9)
    return corrected * (1 + bound * (np.sqrt(-(1 - 1.5 / df) * np.log1p(-r2) / r2) - 1))


def _left(rows: Array, explained: Array, basis: Array) -> Array:
    """Of the rows outside the basis. A second new array would cost more than the arithmetic."""
    fitted = explained @ basis
    return np.subtract(rows, fitted, out=fitted)


def _blocks(rows: Array) -> list[slice]:
    """Of people, few enough for the cache."""
    m, n = rows.shape
    count = min(m * n // BLOCK, n // MIN_BLOCK) + 1
    return [slice(n * i // count, n * (i + 1) // count) for i in range(count)]


def _products(rows: Array, null: Null) -> tuple[Array, Array]:
    """The rows' Gram matrix and their products with the probes, in float64. A few probes ride along in the former.

    For a lone trait, the products end in each row's weighted sum of squares.
    """
    m, probes = len(rows), null.probes

    def over(people: slice) -> Array:
        if 2 * len(probes) <= m:
            both = np.concatenate([rows[:, people], probes[:, people]])
            own, sums = both[:m], (both @ both.T)[:m]
        else:
            own = rows[:, people].astype(np.float64)
            sums = np.hstack([own @ own.T, own @ probes[:, people].T])
        return np.hstack([sums, np.square(own, out=own) @ null.variances[:, people].T]) if null.lone else sums

    total = reduce(np.add, map(over, _blocks(rows)))
    return total[:, :m], total[:, m:]


def _uneven_variance(null: Null, rows: Array, explained: Array, weighted: Array) -> Array:
    """(m, t) of the scores. A lone trait's follows from its `weighted` sums, unless too few digits would be left."""
    if null.lone:
        cross, squares = weighted[:, :-1], weighted[:, -1:]
        variance = squares + (explained * (explained @ null.weighted_basis_gram - 2 * cross)).sum(1, keepdims=True)
        if (variance > MIN_DIFFERENCE * squares).all():
            return variance
    left = ((_left(rows[:, b], explained, null.basis[:, b]), null.variances[:, b]) for b in _blocks(rows))
    return np.add.reduce([np.square(columns, out=columns) @ weights.T for columns, weights in left])


def _widening(columns: Array, given: Scores) -> Array:
    """Uncorrelated is not independent: where carriers hold more cases, contrasts among them vary more, too.

    The root mean square (m, t) of each column's score given the score of `given`, to the fourth cumulant. What
    that score explains of the trait's variance is no longer there to vary.
    """
    f, z = given.projected[0] / given.unit[0], given.score[0] / np.sqrt(given.variance[0])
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
    effect = scores.raw_score[:, trait] / squares
    return effect, np.sqrt(np.maximum(null.raw_squares[trait] / squares - effect**2, 0) / (null.df - 1))
