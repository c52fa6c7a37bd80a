"""The paper's permutation test (its Table 1), from a model's predictions for held-out people."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from tltest.io.records import Array

CONSTANT = 1e-12  # a smaller sigma means that the model is constant


@dataclass(frozen=True)
class Table1:
    """Each fold's mean and variance of l, the held-out MSE less the MSE after permuting. Folds are the last axis."""

    means: Array
    variances: Array

    @staticmethod
    def exact(covariance: Array, trait_variance: Array, prediction_variance: Array, n: Array) -> "Table1":
        """Permuting the genotypes only permutes the predictions, so l's moments over all permutations are known."""
        return Table1(-2 * covariance, 4 * trait_variance * prediction_variance / (n - 1))

    @staticmethod
    def drawn(traits: Sequence[Array], predictions: Sequence[Array], draws: int, seed: int) -> "Table1":
        """From `draws` permutations of each fold's predictions (t, n_k). Every trait gets the same permutations."""
        rng, losses = np.random.default_rng([seed, 3]), []
        for y, prediction in zip(traits, predictions, strict=True):
            n = y.shape[1]
            prediction = prediction - prediction.mean(axis=1, keepdims=True)
            permuted = np.array([np.einsum("tn,tn->t", y, prediction[:, rng.permutation(n)]) for _ in range(draws)])
            losses.append(2 * (permuted - np.einsum("tn,tn->t", y, prediction)) / n)
        return Table1(np.mean(losses, axis=1).T, np.var(losses, axis=1, ddof=1).T)

    def result(self) -> tuple[Array, Array, Array]:
        """delta, sigma and p_perm."""
        delta, sigma = self.means.mean(axis=-1), np.sqrt(self.variances.clip(0).mean(axis=-1))
        live = sigma > CONSTANT
        return np.where(live, delta, 0.0), np.where(live, sigma, 0.0), p_perm(delta, sigma)


def p_perm(delta: Array, sigma: Array) -> Array:
    """One-sided: only a model that predicts better than its permutations counts."""
    return np.where(sigma > CONSTANT, ndtr(delta / np.maximum(sigma, CONSTANT)), 1.0)
