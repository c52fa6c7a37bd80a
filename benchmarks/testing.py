"""The goals for `tltest test`, and for the time before any work starts."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import baseline
from benchmarks.bench import GENOME, PANEL, Bench, model, one_gene, size
from benchmarks.commands import TLTEST, median, timed, tltest
from benchmarks.data import Design
from benchmarks.filesets import forget, padded
from benchmarks.floor import floor
from benchmarks.skat import has_skat, skat
from benchmarks.table import Row, faster

DIRECT = Design(genes=300, variants=37, signal=0.1, source=5000, target=5000)
FURTHER_TRAITS = 20
UNEQUAL = 1.3  # a trait whose variance goes with a covariate takes a slower path
BIM_ROWS = 10_000_000


def genome(bench: Bench) -> Iterator[Row]:
    """test --model with every default, the search for relatives included, against SKAT."""
    study, unequal = bench.study(GENOME), bench.out()
    people = study.people("target")
    spread = np.where(people["sex"] == people["sex"].min(), 1, UNEQUAL)
    people[["FID", "IID"]].assign(y=people["y"] * spread).to_csv(unequal, sep="\t", index=False)
    design, least = study.design, floor(study, "target")
    about = f"{size(study, 'target')}; source of {design.source:,}, signal in {design.signal:.0%} of genes"
    for job, flags in (
        ("`test --model`", study.inputs("target")),
        (f"`test --model`, SD {UNEQUAL} times as large in one sex", study.inputs("target", unequal)),
    ):
        cost = bench.run("test", *flags, *model(study))
        if has_skat(bench.rscript):  # timed anew, since a machine's pace drifts; its work is the same for either trait
            yield faster(job, about, cost, *skat(study, bench.rscript, bench.out()), 20, least)
        else:
            yield Row(job, about, cost, "SKAT: not found (see --rscript)", goal="20 times", floor=least)


def traits(bench: Bench) -> Iterator[Row]:
    """Each further normal trait over the first, both without start-up or the search for relatives."""
    study, pheno = bench.study(PANEL), bench.out()
    people, rng = study.people("target")[["FID", "IID", "y"]], np.random.default_rng(1)
    further = {f"y{i}": rng.normal(size=len(people)).round(4) for i in range(FURTHER_TRAITS)}
    people.assign(**further).to_csv(pheno, sep="\t", index=False)
    flags, own = [*model(study), "--grm", "none"], study.inputs("target")
    start, first = bench.run("test", *flags, *own, *one_gene(study)), bench.run("test", *flags, *own)
    cost = bench.run("test", *flags, *study.inputs("target", pheno))
    share = (cost.seconds - first.seconds) / FURTHER_TRAITS / (first.seconds - start.seconds)
    job, result = f"`test --model`, {FURTHER_TRAITS + 1} traits", f"a further trait costs {share:.2f} of the first"
    label = f"one trait, of which start-up is {start.seconds:.1f} s"
    yield Row(job, size(study, "target"), cost, label, first.seconds, result, "0.2", 0 < share <= 0.2)


def direct(bench: Bench) -> Iterator[Row]:
    """PT-DNN, and test --compare, against the textbook."""
    study = bench.study(DIRECT)
    about, least = f"{size(study, 'target')}, one in ten with signal", floor(study, "target")
    for job, flags, with_source in (
        ("`test` without a model (PT-DNN)", study.annotated("target"), False),
        ("`test --model --compare`", [*study.inputs("target"), *model(study), "--compare"], True),
    ):
        cost, theirs = bench.run("test", *flags), baseline.test(study, with_source)
        yield faster(job, about, cost, theirs.label, theirs.seconds, 10, least)


def startup(bench: Bench) -> Iterator[Row]:
    """--help, and an error in a flag: the median of five runs."""
    for flags, status in ((["--help"], 0), (["test", "--no-such-flag"], 2)):
        cost = median(timed(*TLTEST, *flags, status=status) for _ in range(5))
        yield Row(f"`{' '.join(flags)}`", cost=cost, goal="0.2 s", met=cost.seconds <= 0.2)


def lookup(bench: Bench) -> Iterator[Row]:
    """One gene from a genome-wide checkpoint and a .bim of 10 million rows: from disk, and from the page cache."""
    study = bench.study(GENOME)
    rows = max(round(BIM_ROWS * bench.scale), 2 * study.design.genes * study.design.variants)
    prefix, checkpoint = padded(study, rows), model(study)
    flags = ["--bfile", prefix, *study.tables("target"), *checkpoint, "--gene", "CHRNA5"]
    about = f"{study.design.target:,} people, {rows:,} variants, a checkpoint of {study.design.genes:,} genes"
    forget(*prefix.parent.iterdir(), Path(str(checkpoint[-1])))
    for case, more in (("first read", []), ("files cached", []), ("files cached, `--grm none`", ["--grm", "none"])):
        cost, job = tltest("test", *flags, *more, out=bench.out()), f"`test --model --gene CHRNA5`, {case}"
        yield Row(job, about, cost, goal="5 s, 1 GB", met=cost.seconds <= 5 and cost.peak <= 1e9)
