"""A gene's z-scores from a GWAS, held against a reference's linkage disequilibrium R.

With many small effects, z is normal with covariance R + tau R^2. Where R is not quite the GWAS's own, each z also
has an error of its own, whose variance is called the misfit. Both are averaged over a grid by their likelihood.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from tltest.io.records import Array
from tltest.stats.tails import cauchy, two_sided

MISFITS = 0.01 * 3.0 ** np.arange(11)
USUAL_MISFIT = 0.01  # over the largest z^2. Larger ones are doubted, or they would excuse any flip in a small gene
SIGNALS = 0.01 * 3.0 ** np.arange(8)  # tau m, the total noncentrality, over the largest z^2
FLIPPED, WILD = 0.01, 0.001  # prior chances that a variant's z has the wrong sign, or is unrelated to the truth
CAUSAL = 0.05  # and that it has a large effect of its own, which sets it apart from its neighbours too
MOST_DROPPED = 0.2  # of a gene's variants; more contradictions are the reference's fault


@dataclass(frozen=True)
class Checked:
    contradicts: Array  # (m,)
    z: Array  # (m,) as if every variant had been measured in the largest number of people
    misfit: float


def summary_evidence(z: Array, candidates: int) -> float:
    """log p_source by ACAT-V, which needs no linkage disequilibrium. The z were kept from so many `candidates`."""
    return float(cauchy(np.pad(two_sided(z), (0, candidates - len(z)), constant_values=np.log(0.5))))


def check(z: Array, n: Array, ld: Array) -> Checked:
    """Find, one at a time, the variants that are more likely flipped or wild than right, given all the others."""
    z, noise = on_one_scale(z, n), n.max() / n - 1
    strongest = max(float((z**2).max()), 1.0)
    values, vectors = np.linalg.eigh(ld)
    values = values.clip(0)
    variances = values + strongest / len(z) * SIGNALS[:, None, None] * values**2 + MISFITS[:, None]
    log_prior = np.tile(-1.5 * np.log1p(MISFITS / (USUAL_MISFIT * strongest)), len(SIGNALS))
    grid = _Grid(values, vectors, variances.reshape(-1, len(z)), log_prior)
    contradicts = np.zeros(len(z), bool)
    while True:
        chance, flipped, wild, expected = grid.weigh(z, noise, strongest)
        odds = np.where(contradicts, -np.inf, np.logaddexp(flipped, wild))
        worst = int(odds.argmax())
        if odds[worst] <= 0 or contradicts.sum() >= max(1, MOST_DROPPED * len(z)):
            break
        contradicts |= odds > max(0, odds[worst] - 1)  # of two that contradict each other, neither may be at fault
        z[worst] = -z[worst] if flipped[worst] > wild[worst] else expected[worst]
    misfit = float(np.exp(chance.reshape(len(SIGNALS), -1).sum(axis=0) @ np.log(MISFITS)))
    if noise.max() > 0.05:
        covariance = (vectors * (chance @ grid.variances)) @ vectors.T
        z -= noise * np.linalg.solve(covariance + np.diag(noise), z)
    return Checked(contradicts, z, misfit)


def on_one_scale(z: Array, n: Array) -> Array:
    """Each variant's correlation with the trait, times the root of the largest n."""
    return np.sign(z) * np.sqrt(-np.expm1(-(z**2) / n) * n.max())


class _Grid:
    """g covariances of z that share their eigenvectors."""

    def __init__(self, values: Array, vectors: Array, variances: Array, log_prior: Array) -> None:
        self.values, self.vectors, self.variances = values, vectors, variances  # (m,), (m, m), (g, m)
        self.log_prior = log_prior[:, None]
        self.information = (values**2 / variances) @ (vectors**2).T  # (g, m) on an effect of each variant
        self.left = 1 / ((1 / variances) @ (vectors**2).T)  # (g, m) each z's variance, given the others

    def weigh(self, z: Array, noise: Array, strongest: float) -> tuple[Array, Array, Array, Array]:
        """Each covariance's chance (g,); for each variant, the log odds of flipped and of wild, and its expected z."""
        rotated = z @ self.vectors
        fit = self.log_prior - 0.5 * (rotated**2 / self.variances + np.log(self.variances)).sum(axis=1, keepdims=True)
        expected = z - self.left * ((rotated / self.variances) @ self.vectors.T)
        others = fit - _log_normal(z - expected, self.left)  # (g, m) the likelihood without each variant
        right, flipped = (
            logsumexp(others + _log_normal(sign * z - expected, self.left + noise), axis=0) for sign in (1, -1)
        )
        score, precision = (rotated * self.values / self.variances) @ self.vectors.T, self.information + 1 / strongest
        causal = fit + 0.5 * (score**2 / precision - np.log(strongest * precision))
        right = np.logaddexp(right, logsumexp(causal, axis=0) + np.log(CAUSAL))
        wild = logsumexp(others, axis=0) + _log_normal(z, np.array(strongest))
        expected = (softmax(others, axis=0) * expected).sum(axis=0)
        return softmax(fit[:, 0]), flipped - right + np.log(FLIPPED), wild - right + np.log(WILD), expected


def _log_normal(x: Array, variance: Array) -> Array:
    return -0.5 * (x**2 / variance + np.log(variance))
