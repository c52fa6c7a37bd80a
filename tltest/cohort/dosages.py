"""A block of dosages made ready for use, in few passes."""

from dataclasses import dataclass

import numpy as np

from tltest.io.records import Array

_FLAT = 1e-4  # a range of dosages below this is rounding


@dataclass(frozen=True)
class Summary:
    """Of m variants."""

    mean: Array  # dosage
    missing: Array  # share of people
    mac: Array
    constant: Array


def prepare(dosage: Array, swap: Array, haploid: Array | None) -> Summary:
    """In place: count the other allele where `swap`, then put each variant's mean where a call is missing.

    `haploid` marks the people whose 0 or 2 stands for one copy.
    """
    m, n = dosage.shape
    for row in np.flatnonzero(swap).tolist():
        np.subtract(2, dosage[row], out=dosage[row])
    rows, people = np.divmod(np.flatnonzero(np.isnan(dosage)), n)
    dosage[rows, people] = 0
    called, total = n - np.bincount(rows, minlength=m), (dosage @ np.ones(n, np.float32)).astype(np.float64)
    copies, count = 2 * called, total
    if haploid is not None:
        copies = copies - haploid.sum() + np.bincount(rows[haploid[people]], minlength=m)
        count = total - dosage[:, haploid].sum(axis=1) / 2
    mean = total / np.maximum(called, 1)
    dosage[rows, people] = mean[rows]
    constant = np.abs(dosage[:, 0] - mean) < _FLAT  # rules out nearly every variant without another pass
    constant[constant] = np.ptp(dosage[constant], axis=1) < _FLAT
    return Summary(mean, (n - called) / n, np.minimum(count, copies - count), constant)
