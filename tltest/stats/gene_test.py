"""The recommended test, `p`, and the source's evidence, `p_source`. docs/method.md gives the reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from tltest.io.records import Array
from tltest.stats.null import Null
from tltest.stats.scores import Scores
from tltest.stats.set_test import set_tests, variance_component
from tltest.stats.tails import cauchy, fisher, two_sided

PARTS = ("prediction", "features", "joint", "target")
WEIGHTS = np.array([0.62, 0.02, 0.18, 0.18])  # of the parts, where the source has clear signal
LOG_CAPS = np.log([0.9, 1, 0.9, 1])[:, None]  # or the one-sided parts would cancel a modest effect of opposite sign
TRUST = (1.5, 3.5)  # between these values of -log10 p_source, the source's parts grow from no weight to theirs
MIN_OWN_MAC = 10  # rarer variants are pooled into one column


@dataclass(frozen=True)
class Evidence:
    """The target's variants in a gene and, where a source model applies, what it brings."""

    variants: Scores  # of one column or more
    features: Array | None = None  # (f, n) frozen
    output: Array | None = None  # (f,) the source's weights
    log10p_source: float = 0.0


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


def gene_tests(genes: Sequence[Evidence]) -> list[GeneTest]:
    alone = set_tests([gene.variants for gene in genes]) if genes else []
    return [_with_source(gene, log_p) for gene, log_p in zip(genes, alone, strict=True)]


def _with_source(gene: Evidence, alone: Array) -> GeneTest:
    null, parts = gene.variants.null, np.full((len(PARTS), len(alone)), np.nan)
    parts[3] = alone
    if gene.features is None or gene.output is None or not gene.output.any():
        return GeneTest(alone, parts, np.full(len(alone), np.nan))
    if not len(prediction := _scores(null, (gene.output @ gene.features)[None])):
        return GeneTest(alone, parts, np.full(len(alone), np.nan))
    z, trust = prediction.z[0], np.interp(gene.log10p_source, TRUST, (0, 1))
    if not trust:
        return GeneTest(alone, parts, z)
    parts[0] = log_ndtr(-z)
    frozen = _scores(null, gene.features) if len(gene.features) > 1 else prediction
    parts[1] = variance_component(frozen) if len(frozen) > 1 else two_sided(z)
    rest = gene.variants.without(prediction)
    parts[2] = fisher(parts[0], set_tests([rest])[0]) if len(rest) else parts[0]
    weights = np.append(trust * WEIGHTS[:3], 1 - trust * WEIGHTS[:3].sum())
    return GeneTest(cauchy(np.minimum(parts, LOG_CAPS), weights), parts, z)


def source_evidence(variants: Scores, strongest: Array, choices: Array) -> float:
    """log p_source, for one trait. Each of the `strongest` non-additive columns pays for its number of `choices`."""
    scores, kept = Scores.of(variants.null, strongest)
    bounds = two_sided(scores.z[:, 0]) + np.log(choices[kept])
    log_p = np.append(set_tests([variants]), np.minimum(bounds, np.log(0.5)))
    return float(cauchy(log_p, np.array([0.7] + [0.15] * len(kept))))


def _scores(null: Null, rows: Array) -> Scores:
    return Scores.of(null, rows)[0]
