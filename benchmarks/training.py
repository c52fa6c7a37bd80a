"""The goals for `tltest pretrain`.

Accuracy is the squared correlation of a gene's prediction with its true genetic value, in fresh people from the
source's population, averaged over the genes with signal that the textbook was timed on.

The biobank's time is extrapolated: a run of one gene gives the start-up, and the rest grows with the genes. Its peak
memory is the short run's, which fills several batches but holds a smaller checkpoint.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import tltest
from benchmarks import baseline, commands
from benchmarks.bench import Bench, one_gene, size
from benchmarks.data import Design, Study
from benchmarks.floor import floor
from benchmarks.table import Row, faster
from tltest.io.records import Array, Gene

SPARSE = Design(genes=500, variants=33, signal=0.1, source=100_000, fresh=5000)
DENSE = replace(SPARSE, genes=100, signal=1.0)
BIOBANK = Design(genes=500, variants=50, signal=0.1, source=400_000)
ALL_GENES = 20_000


def sparse(bench: Bench) -> Iterator[Row]:
    """pretrain with signal in one gene in ten, against the textbook."""
    yield from _against_textbook(bench, SPARSE, "signal in one gene in ten", each_kind=1, goal=30)


def dense(bench: Bench) -> Iterator[Row]:
    """pretrain with signal in every gene, against the textbook."""
    yield from _against_textbook(bench, DENSE, "signal in every gene", each_kind=2, goal=10)


def biobank(bench: Bench) -> Iterator[Row]:
    """pretrain of 400,000 people on two cores, extrapolated to 20,000 genes."""
    row, seconds, peak = _extrapolated(bench, BIOBANK, "two threads", 2, "cpu")
    yield replace(row, goal="120 minutes, 4 GB", met=0 < seconds <= 7200 and peak <= 4e9)


def gpu(bench: Bench) -> Iterator[Row]:
    """The same on a CUDA GPU, where there is one."""
    goal = "10 minutes on an H100"
    if not torch.cuda.is_available():
        yield Row("`pretrain`, GPU", result="not run: no CUDA GPU", goal=goal)
        return
    where = f"{torch.cuda.get_device_name()} and four threads"
    row, seconds, _ = _extrapolated(bench, BIOBANK, where, 4, "cuda")
    yield replace(row, goal=goal, met=0 < seconds <= 600, floor=None)


def _against_textbook(bench: Bench, design: Design, signal: str, each_kind: int, goal: int) -> Iterator[Row]:
    study, out = bench.study(design), bench.out()
    cost = commands.tltest("pretrain", *study.annotated("source"), out=out)
    theirs, predictions = baseline.pretrain(study, each_kind)
    about, least = size(study, "source"), floor(study, "source")
    yield faster(f"`pretrain`, {signal}", about, cost, theirs.label, theirs.seconds, goal, least)
    ours, textbook = _accuracy(study, _predict(study, list(predictions), out)), _accuracy(study, predictions)
    about = f"{study.design.fresh:,} fresh people, {len(predictions)} genes with signal"
    result = f"r² {ours:.3f} against {textbook:.3f}"
    yield Row("Its accuracy", about, baseline="textbook", result=result, goal="no worse", met=ours >= textbook)


def _predict(study: Study, genes: list[Gene], out: Path) -> dict[Gene, Array]:
    names, checkpoint = tuple(gene.name for gene in genes), out.with_suffix(".ckpt")
    scores = tltest.predict(tltest.Settings(bfile=study.folder / "fresh", model=checkpoint, gene=names, out=out))
    scores = scores.set_index("IID").loc[study.people("fresh")["IID"]]
    return {gene: scores[gene.name].to_numpy(float) for gene in genes}


def _accuracy(study: Study, predictions: dict[Gene, Array]) -> float:
    """A constant prediction scores 0."""
    r = [np.corrcoef(each, study.truth(gene))[0, 1] if np.ptp(each) else 0 for gene, each in predictions.items()]
    return float(np.mean(np.square(r)))


def _extrapolated(bench: Bench, design: Design, where: str, threads: int, device: str) -> tuple[Row, float, int]:
    """The short run's row, the seconds for all genes, and the peak bytes. The floor is shared among the threads."""
    study = bench.study(design)
    start, cost = (
        bench.run("pretrain", *study.annotated("source"), *more, threads=threads, device=device)
        for more in (one_gene(study), [])
    )
    seconds = start.seconds + (cost.seconds - start.seconds) * (ALL_GENES - 1) / (study.design.genes - 1)
    result = f"{seconds / 60:,.1f} minutes for {ALL_GENES:,} genes (extrapolated; start-up {start.seconds:.1f} s)"
    about, least = f"{size(study, 'source')}, one in ten with signal", floor(study, "source") / threads
    return Row(f"`pretrain`, {where}", about, cost, result=result, floor=least), seconds, cost.peak
