"""A gene's linear path from its z-scores and a reference's linkage disequilibrium.

The fit is that of individual data, on the sums that z and the reference imply. It is regularised by raising the
trait's variance, so that errors in the linkage disequilibrium are not fitted as further effects. A reference of
r people errs by about max(z^2) / r in the variance of what an effect leaves. The misfit is measured on each variant
alone, while errors are shared along haplotypes, so it counts several times.
"""

import numpy as np

from tltest.io.records import Array, GeneModel
from tltest.model.assembly import LinearPart, assemble
from tltest.model.fitting import MIN_LOG_EVIDENCE
from tltest.model.sparse import Candidates, Moments, fit_sparse, with_background

MISFIT_WEIGHT = 8.0


def reference_moments(dosage: Array) -> Moments:
    """Of the reference's dosages (m, n), which have no trait."""
    centred = dosage - dosage.mean(axis=1, keepdims=True, dtype=np.float64)
    return Moments(centred @ centred.T, np.zeros(len(dosage)), 0.0, dosage.shape[1])


def correlation(gram: Array) -> Array:
    length = np.sqrt(gram.diagonal())
    return gram / np.outer(length, length)


def summary_weights(z: Array, n: float, reference: Moments, misfit: float | None) -> Array:
    """Weights (m,) of the standardised dosages. `misfit` is None for a gene without clear signal.

    z is the root of n times each variant's correlation with the trait.
    """
    variance = 1 + (z**2).max() / reference.n + MISFIT_WEIGHT * (misfit or 0)
    moments = Moments(n * correlation(reference.gram), np.sqrt(n) * z, n * variance, n)
    fit = fit_sparse(moments, Candidates.single(np.arange(len(z)), 1.0))
    if misfit is None:
        return fit.weights * (fit.log_evidence > MIN_LOG_EVIDENCE)
    return with_background(moments, fit.weights, len(z))


def linear_model(weights: Array, mean: Array, reference: Moments) -> GeneModel:
    """From weights (m,) of the dosages, standardised in the reference."""
    sd = np.sqrt(reference.gram.diagonal() / reference.n)
    return assemble(sd, LinearPart.additive(weights, mean, reference), None)
