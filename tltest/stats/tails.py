"""Tail probabilities and their combinations, in float64 and as natural logarithms, so that none becomes 0."""

import numpy as np
from scipy.special import log_ndtr

from tltest.io.records import Array

SMALLEST_P = 1e-300  # p-values are written no smaller, so that none reads as 0; their logarithms go on
LOG_CAP = np.log(0.99)  # uncapped, a one-sided p near 1 would cancel every other part of a Cauchy combination


def probability(log_p: Array | float) -> Array:
    return np.maximum(np.exp(log_p), SMALLEST_P)


def two_sided(z: Array) -> Array:
    return np.log(2) + log_ndtr(-np.abs(z))


def chi2_mixture(q: Array, weights: Array, inverse_df: Array) -> Array:
    """log P(sum_k w_k x_k^2 > q mean(x^2)) for df standard normal x, by saddlepoint (Kuonen 1999).

    q and `inverse_df` are (t,), and `weights` (t, k), which zeros may pad. An `inverse_df` of 0 stands for a known
    variance. With K'(s) = sum(w / (1 - 2 s w)), the saddlepoint solves 1 / K'(s) = 1 / q - 2 s / df. The left side is
    concave and nearly straight, so Newton's method descends to s from the root that the largest weight alone gives.
    """
    largest = weights.max(axis=1)
    weights = weights / largest[:, None]
    e = inverse_df.clip(1e-30, 1 / (np.count_nonzero(weights, axis=1) + 1))
    q = (q / largest).clip(1e-12, (1 - 1e-6) / e)
    gap = (1 / q - e) / (1 - e)  # 1 - 2s, which keeps its precision in the far tail
    for _ in range(100):
        tilted = weights / (1 - weights + gap[:, None] * weights)
        first, second = tilted.sum(axis=1), 2 * np.einsum("tk,tk->t", tilted, tilted)
        miss = first * (1 / q - e + gap * e) - 1
        miss[np.abs(miss) < 1e-7] = 0  # each stops by itself, whatever is solved beside it
        if not miss.any():
            break
        gap = gap + 2 * miss * first / (second - 2 * e * first**2)
    s = (1 - gap) / 2
    shrink = 2 * s * q * e
    deviance = np.log(1 - weights + gap[:, None] * weights).sum(axis=1) - np.log1p(-shrink) / e
    w, second = np.sign(s) * np.sqrt(np.maximum(deviance, 0)), second - 2 * e * first**2
    v = s * (1 - shrink) * np.sqrt(second)
    central = np.abs(v) < 3e-3  # there log(v / w) / w is 0 / 0, with the skewness / 6 as its limit
    centred = weights - (q * e)[:, None]
    third = np.einsum("tk,tk,tk->t", centred, centred, centred) - q**3 * e**2 * (1 - weights.shape[1] * e)
    v, safe_w = np.where(central, 1.0, v), np.where(central, 1.0, w)
    return log_ndtr(-(w + np.where(central, 8 * third / (6 * second**1.5), np.log(v / safe_w) / safe_w)))


def cauchy(log_p: Array, weights: Array | None = None) -> Array:
    """The Cauchy combination (Liu and Xie 2020) along the first axis, which holds under any dependence in the tail."""
    log_p = np.minimum(log_p, LOG_CAP)
    least = log_p.min(axis=0)
    angle = np.pi * np.exp(np.maximum(log_p, -40))
    terms = angle / np.tan(angle) * np.exp(least - log_p)  # cot(pi p), times pi and the least p
    total = terms.mean(axis=0) if weights is None else np.einsum("k...,k...->...", weights, terms) / weights.sum(0)
    floor = np.maximum(least, -40)  # below it, the combined p is proportional to the least
    return np.log(np.arctan2(np.pi * np.exp(floor), total) / np.pi) + (least - floor)


def fisher(log_p: Array, other: Array) -> Array:
    """Fisher's combination of two independent p-values."""
    total = log_p + other
    return total + np.log1p(-total)
