"""The textbook version, timed on one thread on a sample of a study's genes.

The sample has genes of each kind of effect and genes without one, and each kind counts as often as the study has it.
Only training and testing are timed: imports, reading and standardising are free.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from benchmarks import textbook
from benchmarks.data import COVARIATES, Study, spread
from tltest.engine.resources import limit_threads
from tltest.io.records import Array, Gene
from tltest.simulation import KINDS

_NULL_GENES = 3


@dataclass(frozen=True)
class Timing:
    label: str
    seconds: float  # for all of the study's genes


class _Cohort:
    def __init__(self, study: Study, name: str) -> None:
        self.genotypes, people = study.genotypes(name), study.people(name)
        covariates, y = people[COVARIATES].assign(constant=1).to_numpy(float), people["y"].to_numpy()
        left = y - covariates @ np.linalg.lstsq(covariates, y, rcond=None)[0]
        self.y = torch.tensor(left / left.std(), dtype=torch.float32)[:, None]

    def ids(self, gene: Gene) -> list[str]:
        return self.genotypes.variants[self.genotypes.within(gene.chrom, gene.start, gene.end)].id.tolist()

    def x(self, ids: list[str]) -> Tensor:
        """(n, m) standardised counts of the alphabetically first allele, with 0 for a missing call."""
        rows = np.sort(self.genotypes.with_ids(ids))
        variants, dosage = self.genotypes.variants[rows], self.genotypes.read(rows, np.arange(len(self.y))).T
        centred = np.nan_to_num(dosage - np.nanmean(dosage, axis=0)) * np.where(variants.a1 < variants.a2, 1, -1)
        return torch.tensor(centred / (centred.std(axis=0) + 1e-6), dtype=torch.float32).contiguous()


def pretrain(study: Study, each_kind: int) -> tuple[Timing, dict[Gene, Array]]:
    """Also the predictions for the fresh people, at the sampled genes that have signal."""
    source, fresh, predictions = _Cohort(study, "source"), _Cohort(study, "fresh"), {}

    def seconds(gene: Gene) -> float:
        ids = source.ids(gene)
        x, start = source.x(ids), time.perf_counter()
        model = textbook.pretrain(x, source.y)
        spent = time.perf_counter() - start
        if study.kinds[gene] != "none":
            predictions[gene] = model(fresh.x(ids)).detach().numpy().ravel()
        return spent

    return _sampled(study, each_kind, seconds), predictions


def test(study: Study, with_source: bool) -> Timing:
    """PT-DNN in the target, and `with_source` PT-TL-DNN too, from a source model whose training is free."""
    source, target = _Cohort(study, "source"), _Cohort(study, "target")

    def seconds(gene: Gene) -> float:
        ids = target.ids(gene)
        model = textbook.pretrain(source.x(ids), source.y) if with_source else None
        x, start = target.x(ids), time.perf_counter()
        textbook.direct_test(x, target.y)
        if model is not None:
            textbook.transferred_test(model, x, target.y)
        return time.perf_counter() - start

    return _sampled(study, 1, seconds)


def _sampled(study: Study, each_kind: int, seconds: Callable[[Gene], float]) -> Timing:
    counts = {"none": _NULL_GENES} | dict.fromkeys(KINDS, each_kind)
    samples = {kind: spread(genes, count) for kind, count in counts.items() if (genes := study.genes(kind))}
    with _warm():
        total = sum(len(study.genes(kind)) * np.mean(list(map(seconds, genes))) for kind, genes in samples.items())
    return Timing(f"textbook, from {sum(map(len, samples.values()))} genes", float(total))


@contextmanager
def _warm() -> Iterator[None]:
    """One thread, a fixed seed, and an optimiser whose first use, which imports much, is over."""
    with limit_threads(1), torch.random.fork_rng([]):
        torch.manual_seed(1)
        textbook.pretrain(torch.randn(10, 2), torch.randn(10, 1))
        yield
