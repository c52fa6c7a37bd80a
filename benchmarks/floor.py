"""The least that any gene-based method must do: decode a gene's genotypes, and take one Gram matrix of them.

bed-reader decodes to float32 and numpy multiplies, on one thread, with no start-up, filter, imputation or output.
"""

import time

import numpy as np
from bed_reader import open_bed
from threadpoolctl import threadpool_limits

from benchmarks.data import Study, spread

_CALLS = 300_000_000  # genotypes in the sample of genes that is timed


def floor(study: Study, cohort: str) -> float:
    """Seconds for all of the study's genes."""
    genotypes = study.genotypes(cohort)
    n, m = len(genotypes.people), len(genotypes.variants)
    sample = spread(study.genes(), max(1, _CALLS // (n * study.design.variants)))
    spans = [genotypes.within(gene.chrom, gene.start, gene.end) for gene in sample]
    with open_bed(study.file(cohort, "bed"), iid_count=n, sid_count=m) as bed, threadpool_limits(1):
        start = time.perf_counter()
        for rows in spans:
            dosage = bed.read(np.s_[:, rows], dtype=np.float32, order="F", num_threads=1)
            np.matmul(dosage.T, dosage)
        return (time.perf_counter() - start) * study.design.genes / len(sample)
