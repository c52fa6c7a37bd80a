"""The paper's permutation test (its Table 1), from a model's predictions for held-out people."""

import numpy as np
from scipy.special import ndtr

from tltest.io.records import Array

CONSTANT = 1e-10  # a smaller sigma means that the model is constant


def exact_moments(covariance: Array, trait_variance: Array, prediction_variance: Array, n: Array) -> Array:
    """The mean and variance of l, the held-out MSE less the MSE after the genotypes' rows are permuted.

    That only permutes the predictions, so both are known over all permutations.
    """
    return np.array([-2 * covariance, 4 * trait_variance * prediction_variance.clip(0) / (n - 1)])


def drawn_moments(traits: Array, predictions: Array, draws: int, rng: np.random.Generator) -> Array:
    """The same, (2, t), from `draws` permutations of one fold's predictions (t, n)."""
    n = traits.shape[1]
    permuted = np.array([np.einsum("tn,tn->t", traits, predictions[:, rng.permutation(n)]) for _ in range(draws)])
    losses = 2 * (permuted - np.einsum("tn,tn->t", traits, predictions)) / n
    return np.array([losses.mean(axis=0), losses.var(axis=0, ddof=1)])


def table1(moments: Array) -> tuple[Array, Array, Array]:
    """delta, sigma and p_perm from the moments (2, t, k) of each fold."""
    delta, variance = moments.mean(axis=-1)
    sigma = np.sqrt(variance)
    return np.where(sigma > CONSTANT, delta, 0.0), np.where(sigma > CONSTANT, sigma, 0.0), p_perm(delta, sigma)


def p_perm(delta: Array, sigma: Array) -> Array:
    """One-sided: only a model that predicts better than its permutations counts."""
    return np.where(sigma > CONSTANT, ndtr(delta / np.maximum(sigma, CONSTANT)), 1.0)
