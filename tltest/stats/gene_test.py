"""The recommended test, `p`, and the source's evidence, `p_source`. docs/method.md gives the reasons."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from tltest.io.records import Array
from tltest.stats.null import Null
from tltest.stats.scores import Scores
from tltest.stats.tails import cauchy, chi2_mixture, fisher, two_sided

PARTS = ("prediction", "features", "joint", "target")
WEIGHTS = np.array([0.62, 0.02, 0.18, 0.18])  # of the parts, where the source has clear signal
TRUST = (1.5, 3.5)  # between these values of -log10 p_source, the source's parts grow from no weight to theirs
SIGNAL = 20.0  # the total noncentrality that the variance-component test is most powerful against
MIN_EXACT = 1.25  # standard deviations above its mean from which a quadratic form takes each trait's own covariance
MIN_OWN_MAC = 10  # rarer variants are pooled into one column


@dataclass(frozen=True)
class GeneTest:
    """For t traits. Probabilities are natural logarithms, and NaN where a part was not computed."""

    log_p: Array  # (t,)
    parts: Array  # (4, t) in the order of PARTS
    z_transfer: Array  # (t,)


def pooled(dosage: Array, frequency: Array, mac: Array) -> Array:
    """The columns to test: each variant that has enough carriers, then the count of all other minor alleles."""
    rare = mac < MIN_OWN_MAC
    if not rare.any():
        return dosage
    burden = np.where(frequency[rare] > 0.5, -1, 1).astype(dosage.dtype) @ dosage[rare]
    return np.vstack([dosage[~rare], burden])


def gene_test(variants: Scores, features: Array | None, output: Array | None, log10p_source: float) -> GeneTest:
    """Test the target's `variants`, helped by the source's frozen `features` (f, n) and its `output` weights (f,)."""
    null = variants.null
    parts, z = np.full((len(PARTS), len(null.traits)), np.nan), np.full(len(null.traits), np.nan)
    if not len(variants):
        return GeneTest(parts[3], parts, z)
    parts[3] = set_test(variants)
    if (
        features is None
        or output is None
        or not output.any()
        or not len(prediction := _scores(null, (output @ features)[None]))
    ):
        return GeneTest(parts[3], parts, z)
    z, trust = prediction.z[0], np.interp(log10p_source, TRUST, (0, 1))
    if not trust:
        return GeneTest(parts[3], parts, z)
    parts[0] = log_ndtr(-z)
    frozen = _scores(null, features) if len(features) > 1 else prediction
    parts[1] = variance_component(frozen) if len(frozen) > 1 else two_sided(z)
    rest = variants.without(prediction)
    parts[2] = fisher(parts[0], set_test(rest)) if len(rest) else parts[0]
    weights = np.append(trust * WEIGHTS[:3], 1 - trust * WEIGHTS[:3].sum())
    return GeneTest(cauchy(parts, weights), parts, z)


def source_evidence(variants: Scores, strongest: Array, choices: Array) -> float:
    """log p_source, for one trait. Each of the `strongest` non-additive columns pays for its number of `choices`."""
    scores, kept = Scores.of(variants.null, strongest)
    bounds = two_sided(scores.z[:, 0]) + np.log(choices[kept])
    log_p = np.append(set_test(variants), np.minimum(bounds, np.log(0.5)))
    return float(cauchy(log_p, np.array([0.7] + [0.15] * len(kept))))


def set_test(scores: Scores) -> Array:
    """A variance-component test for many small effects, combined with ACAT-V for one large one."""
    single = cauchy(two_sided(scores.z))
    return cauchy(np.array([single, variance_component(scores)])) if len(scores) > 1 else single


def variance_component(scores: Scores) -> Array:
    """The likelihood-ratio test against normal effects of total size SIGNAL: Q = z' (I + tau R)^-1 z.

    SKAT is its limit at tau = 0. That is best against a vanishing signal, and spends nearly all its weight on the
    largest blocks of linkage disequilibrium. Any fixed matrix gives a valid test, so all traits share the
    unweighted R. Where variances differ, a Q that could be significant gets the eigenvalues of its own covariance.
    """
    values, vectors = _spectrum(scores)
    damping = 1 / (1 + SIGNAL * values / values.sum())
    loadings = (vectors * np.sqrt(damping)).T * (np.sqrt(scores.gram.diagonal()) / scores.unit)
    components = loadings @ scores.corrected
    q, weights = np.einsum("kt,kt->t", components, components), values * damping
    exact = np.flatnonzero(scores.null.uneven & (q > weights.sum() + MIN_EXACT * np.sqrt(2 * weights @ weights)))
    inverse_df = np.where(scores.null.uneven, 0, scores.null.bound.clip(max=1) / scores.df)
    if not len(exact):
        return chi2_mixture(q, weights[None], inverse_df)
    own = np.tile(weights, (len(q), 1))
    own[exact] = np.linalg.eigvalsh(scores.covariances(loadings, exact)).clip(0)
    return chi2_mixture(q, own, inverse_df)


def _spectrum(scores: Scores) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of R that are not rounding noise, from the smaller of the two Gram matrices."""
    m, n = scores.rows.shape
    if m <= n:
        values, vectors = np.linalg.eigh(scores.gram / np.outer(scores.unit, scores.unit))
    else:
        columns = scores.columns() / scores.unit[:, None]
        values, people = np.linalg.eigh(columns.T @ columns)
        vectors = columns @ people / np.sqrt(np.maximum(values, 1e-300))
    kept = values > 1e-8 * values[-1]
    return values[kept], vectors[:, kept]


def _scores(null: Null, rows: Array) -> Scores:
    return Scores.of(null, rows)[0]
