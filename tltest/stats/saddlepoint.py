"""Turn a column's score into a normal score, from the residuals' own cumulant generating function (CGF).

A score is sum_i a_i r_i. People fall into a few strata of like risk or variance, and each stratum's residuals give
one CGF, kept as a table. A person counts in proportion to their variance, which is exact for a rare binary trait.
A column is reduced to a few bins in each stratum, which keep its variance and its third moment, so the search for
the saddlepoint costs nothing per person.
"""

from functools import cache

import numpy as np

from tltest.io.records import Array

STRATA = 4
MIN_STRATUM = 100  # people
BINS = 16  # of a column's values, with 0 on an edge
REACH, STEP = 48.0, 0.25  # the table's range and spacing, for residuals scaled into [-1, 1]
LEVELS = np.linspace(-1, 1, 513)  # the values that scaled residuals are shared out over
LIMITS = 2 * 0.7 ** np.arange(8)  # on Newton's steps in log t; were they equal, it could cycle between two points
_TILTS = np.arange(-REACH, REACH + STEP / 2, STEP)


class Cumulants:
    """The CGFs of t traits. `order` (t, n) is what people are sorted by, into strata of equal total variance."""

    def __init__(self, residuals: Array, variances: Array, order: Array) -> None:
        self._variances = variances
        strata = np.array([_strata(*trait) for trait in zip(variances, order, strict=True)])
        self._offsets = (strata * BINS + BINS // 2).astype(np.int8)
        self._sizes, masses = np.ones((len(residuals), STRATA)), np.ones((len(residuals), STRATA, len(LEVELS)))
        for t, s in np.ndindex(self._sizes.shape):
            own = residuals[t, strata[t] == s]
            if len(own) and np.ptp(own) > 0:
                self._sizes[t, s], masses[t, s] = _histogram(own - own.mean())
        self._table = _tabulate(masses.reshape(-1, len(LEVELS)))

    def normal_scores(self, share: Array, jump: Array, traits: Array, z: Array) -> Array:
        """For p scores `z` in standard deviations, each of one binned column and one of the `traits` (p,)."""
        jump = jump * np.sign(z)[:, None]
        tables = (traits[:, None] * STRATA + np.arange(STRATA).repeat(BINS)) * len(_TILTS) + len(_TILTS) // 2
        size = np.abs(z)

        def cgf(t: Array) -> Array:
            """The score's CGF and its first two derivatives, by Taylor's series from the table's nearest row."""
            tilt = t[:, None] * jump
            nearest = np.rint(tilt / STEP)
            d = tilt - nearest * STEP
            k0, k1, k2, k3 = self._table.take(tables + nearest.astype(np.intp), axis=1)
            k3 *= d
            parts = (k0 + d * (k1 + d * (k2 / 2 + k3 / 6))) / jump**2, (k1 + d * (k2 + k3 / 2)) / jump, k2 + k3
            return np.einsum("kpb,pb->kp", parts, share)

        low, high = np.full(len(z), 1e-3), REACH / np.abs(jump).max(axis=1)
        skew = np.maximum((share * jump * self._table[3, tables]).sum(axis=1), 1e-9)
        t = np.minimum(np.log1p(size * skew) / skew, high)
        for limit in LIMITS:  # Newton's method on the log scale, inside a bracket
            _, first, second = np.maximum(cgf(t), 1e-12)
            low, high = np.where(first < size, t, low), np.where(first < size, high, t)
            step = t * np.exp((np.log(size / first) * first / (t * second)).clip(-limit, limit))
            t = np.where((step >= low * 0.999) & (step <= high), step, np.sqrt(low * high))
        value, _, second = cgf(t)
        w = np.sqrt(np.maximum(2 * (t * size - value), 1e-6))
        v = np.maximum(t * np.sqrt(second.clip(0)), (2 * np.pi) ** -0.5)  # at the floor, p is Chernoff's bound
        return np.sign(z) * np.maximum(w + np.log(v / w) / w, 0)

    def binned(self, columns: Array, traits: Array) -> tuple[Array, Array]:
        """For columns (p, n): each bin's share of the variance, and what its largest residual adds to z."""
        p, width = len(columns), STRATA * BINS
        largest = np.maximum(columns.max(axis=1), -columns.min(axis=1))[:, None]
        bins = np.floor(columns * (0.4999 * BINS / largest)).astype(np.intp)
        bins += self._offsets[traits]
        bins += np.arange(p)[:, None] * width
        weights = self._variances[traits]
        weights *= columns
        weights *= columns
        second = np.bincount(bins.ravel(), weights.ravel(), p * width).reshape(p, width)
        weights *= columns
        third = np.bincount(bins.ravel(), weights.ravel(), p * width).reshape(p, width)
        total = second.sum(axis=1, keepdims=True)
        jump = third / np.maximum(second, 1e-300) * self._sizes[traits].repeat(BINS, axis=1) / np.sqrt(total)
        return second / total, np.where(np.abs(jump) > 1e-9, jump, 1e-9)


def _strata(variance: Array, order: Array) -> Array:
    """People with the same `order` stay together."""
    count = min(STRATA, max(1, len(variance) // MIN_STRATUM))
    _, level = np.unique(order.round(9), return_inverse=True)
    mass = np.bincount(level, variance)
    return ((np.cumsum(mass) - mass / 2) / mass.sum() * count).astype(int).clip(max=count - 1)[level]


def _histogram(residuals: Array) -> tuple[float, Array]:
    """The largest residual's size, and the mass at each level. A residual is split between two, to keep the mean."""
    size = np.abs(residuals).max()
    place = (residuals / size + 1) * (len(LEVELS) - 1) / 2
    below = np.minimum(place.astype(int), len(LEVELS) - 2)
    above = place - below
    return size, np.bincount(below, 1 - above, len(LEVELS)) + np.bincount(below + 1, above, len(LEVELS))


@cache
def _exponentials() -> Array:
    return np.exp(np.outer(LEVELS, _TILTS))


def _tabulate(masses: Array) -> Array:
    """(4, distributions * tilts): each CGF and its first three derivatives, all over the variance."""
    m0, m1, m2, m3 = np.split(np.vstack([masses * LEVELS**k for k in range(4)]) @ _exponentials(), 4)
    mean, square = m1 / m0, m2 / m0
    value = np.log(m0 / masses.sum(axis=1, keepdims=True))
    table = np.array([value, mean, square - mean**2, m3 / m0 - 3 * mean * square + 2 * mean**3])
    table[:2, :, len(_TILTS) // 2] = 0
    return (table / table[2, :, len(_TILTS) // 2, None]).reshape(4, -1)
