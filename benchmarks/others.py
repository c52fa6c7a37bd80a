"""Timings that have no goal of their own, and how time and memory grow with the job.

Growth in time leaves out the start-up, which is a run of one gene in the smallest study. That and the smallest study
are short, so each is the median of five runs. The arithmetic grows tenfold with people or genes, and a hundredfold with
variants, for the Gram matrix. A fifth more is allowed for noise.
"""

from collections.abc import Iterator
from dataclasses import replace
from shutil import which

from benchmarks.bench import PANEL, Bench, model, one_gene, size
from benchmarks.commands import TLTEST, Cost, median, timed, tltest
from benchmarks.data import Design, Study, simulated
from benchmarks.filesets import converted
from benchmarks.floor import floor
from benchmarks.table import Row, figure

SMALL = Design(genes=1000, variants=20, signal=0.1, source=3000, target=3000)
CASES = 0.1
NOISE = 1.2


def commands(bench: Bench) -> Iterator[Row]:
    """transfer, predict, merge and simulate."""
    study = bench.study(PANEL)
    design, about, least = study.design, size(study, "target"), floor(study, "target")
    for command, inputs in (("transfer", study.inputs("target")), ("predict", ["--bfile", study.folder / "target"])):
        yield Row(f"`{command}`", about, bench.run(command, *inputs, *model(study)), floor=least)
    shards = list((study.folder / "model").glob("*.shard*.ckpt"))
    cost = timed(*TLTEST, "merge", *shards, "--out", bench.out())
    yield Row("`merge`", f"{len(shards)} checkpoints, {design.genes:,} genes in all", cost)
    flags = ("--n-source", design.source, "--n-target", design.target, "--n-genes", design.genes)
    cost = timed(*TLTEST, "simulate", *flags, "--out", bench.out())
    yield Row("`simulate`", f"{design.source + 2 * design.target:,} people, {design.genes:,} genes", cost)


def inputs(bench: Bench) -> Iterator[Row]:
    """test --model with a binary trait, with relatives, and from pgen and BGEN (these two need plink2)."""
    study, binary = bench.study(PANEL), bench.out()
    people = study.people("target")
    cases = (people["y"] > people["y"].quantile(1 - CASES)).astype(int)
    people[["FID", "IID"]].assign(case=cases).to_csv(binary, sep="\t", index=False)
    runs = {
        f"binary trait, {CASES:.0%} cases": study.inputs("target", binary),
        "pairs of siblings": study.inputs("siblings"),
    }
    if plink2 := which("plink2"):
        prefix, tables = converted(study, plink2), study.tables("target")
        runs["pgen"] = ["--pfile", prefix, *tables]
        runs["BGEN"] = ["--bgen", f"{prefix}.bgen", "--sample", f"{prefix}.sample", *tables]
    else:
        yield Row("`test --model`, pgen and BGEN", result="not run: plink2 is not on the PATH")
    plain, least = bench.run("test", *study.inputs("target"), *model(study)), floor(study, "target")
    for name, flags in runs.items():
        cost, label = bench.run("test", *flags, *model(study)), "normal trait, no relatives, bed"
        result = f"{cost.seconds / plain.seconds:.2f} times the time"
        yield Row(f"`test --model`, {name}", size(study, "target"), cost, label, plain.seconds, result, floor=least)


def scaling(bench: Bench) -> Iterator[Row]:
    """pretrain and test --grm none at ten times the people, the genes, or the variants in a gene."""
    small = bench.study(SMALL)
    design, start, base = small.design, _medians(bench, small, one_gene(small)), _medians(bench, small, [])
    for name, larger, arithmetic in (
        ("people", replace(design, source=10 * design.source, target=10 * design.target), 10),
        ("genes", replace(design, genes=10 * design.genes), 10),
        ("variants", replace(design, variants=10 * design.variants), 100),
    ):
        study = simulated(larger, bench.data)
        for (command, cost), cohort in zip(_both(bench, study, []).items(), ("source", "target"), strict=True):
            fixed, before = start[command].seconds, base[command]
            time, memory = (cost.seconds - fixed) / (before.seconds - fixed), cost.peak / before.peak
            yield Row(
                f"`{command}`, ten times the {name}",
                size(study, cohort),
                cost,
                f"a tenth of the {name}, of which start-up is {fixed:.1f} s",
                before.seconds,
                f"{figure(time)} times the time, {figure(memory)} times the memory",
                f"{arithmetic} times",
                time > 0 and max(time, memory) <= NOISE * arithmetic,
                floor(study, cohort),
            )


def _medians(bench: Bench, study: Study, genes: list[object]) -> dict[str, Cost]:
    runs = [_both(bench, study, genes) for _ in range(5)]
    return {command: median(run[command] for run in runs) for command in runs[0]}


def _both(bench: Bench, study: Study, genes: list[object]) -> dict[str, Cost]:
    out = bench.out()
    pretrain = tltest("pretrain", *study.annotated("source"), *genes, out=out)
    test = tltest("test", *study.inputs("target"), "--model", f"{out}.ckpt", "--grm", "none", out=out)
    return {"pretrain": pretrain, "test": test}
