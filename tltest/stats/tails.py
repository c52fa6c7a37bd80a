"""Tail probabilities and their combinations, in float64 and as natural logarithms, so that none becomes 0."""

import numpy as np
from scipy.special import log_ndtr

from tltest.io.records import Array

LOG_CAP = np.log(0.99)  # uncapped, a one-sided p near 1 would cancel every other part of a Cauchy combination


def two_sided(z: Array) -> Array:
    return np.log(2) + log_ndtr(-np.abs(z))


def chi2_mixture(q: Array, weights: Array) -> Array:
    """log P(sum_k weights_k chi2_1 > q) by saddlepoint (Kuonen 1999), for q (t,) and weights (t, k) or (1, k).

    The saddlepoint s solves K'(s) = sum(w / (1 - 2 s w)) = q. 1 / K' is concave and nearly straight, so Newton's
    method on it descends to s from the root that the largest weight alone would give.
    """
    largest = weights.max(axis=1)
    q, weights = np.maximum(q / largest, 1e-12), weights / largest[:, None]
    gap = 1 / q  # 1 - 2s, which keeps its precision in the far tail
    for _ in range(100):
        tilted = weights / (1 - weights + gap[:, None] * weights)
        first, second = tilted.sum(axis=1), 2 * np.einsum("tk,tk->t", tilted, tilted)
        miss = first / q - 1
        if np.abs(miss).max() < 1e-10:
            break
        gap = gap + 2 * miss * first / second
    s = (1 - gap) / 2
    log_determinant = np.log(1 - weights + gap[:, None] * weights).sum(axis=1)
    w = np.sign(s) * np.sqrt(np.maximum(2 * s * q + log_determinant, 0))
    v = s * np.sqrt(second)
    central = np.abs(v) < 1e-3  # there log(v / w) / w is 0 / 0, with the skewness / 6 as its limit
    limit = 8 * np.einsum("tk,tk,tk->t", tilted, tilted, tilted) / (6 * second**1.5)
    v, safe_w = np.where(central, 1.0, v), np.where(central, 1.0, w)
    return log_ndtr(-(w + np.where(central, limit, np.log(v / safe_w) / safe_w)))


def cauchy(log_p: Array, weights: Array | None = None) -> Array:
    """The Cauchy combination (Liu and Xie 2020) along the first axis, which holds under any dependence in the tail."""
    log_p = np.minimum(log_p, LOG_CAP)
    least = log_p.min(axis=0)
    angle = np.pi * np.exp(np.maximum(log_p, -40))
    terms = angle / np.tan(angle) * np.exp(least - log_p)  # cot(pi p), times pi and the least p
    total = terms.mean(axis=0) if weights is None else weights @ terms / weights.sum()
    floor = np.maximum(least, -40)  # below it, the combined p is proportional to the least
    return np.log(np.arctan2(np.pi * np.exp(floor), total) / np.pi) + (least - floor)


def fisher(log_p: Array, other: Array) -> Array:
    """Fisher's combination of two independent p-values."""
    total = log_p + other
    return total + np.log1p(-total)
