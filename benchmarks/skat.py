"""R's SKAT on a sample of the target's genes, with the same trait and covariates, on one thread.

Only `SKAT.SSD.All` is timed: R's start, the conversion of the fileset and the null model are free.
"""

from pathlib import Path

from benchmarks.commands import CommandError, timed
from benchmarks.data import COVARIATES, Study, spread
from benchmarks.filesets import write_sample
from tltest.engine.resources import limit_threads

_GENES = 300


def has_skat(rscript: str) -> bool:
    try:
        timed(rscript, "-e", "library(SKAT)")
    except CommandError:
        return False
    return True


def skat(study: Study, rscript: str, prefix: Path) -> tuple[str, float]:
    """What was timed, and the seconds that all of the study's genes would take."""
    genes = spread(study.genes(), _GENES)
    write_sample(study, genes, prefix)
    study.people("target")[["y", *COVARIATES]].to_csv(prefix.with_suffix(".people"), sep="\t", index=False)
    with limit_threads(1):
        cost = timed(rscript, Path(__file__).with_name("skat.R"), prefix)
    version, tested, seconds = prefix.with_suffix(".seconds").read_text().split()
    if int(tested) != len(genes):
        raise CommandError(f"SKAT gave a p-value for {tested} of {len(genes)} genes.")
    label = f"SKAT {version}, from {len(genes)} genes, in {cost.peak / 1e9:.2f} GB"
    return label, float(seconds) * study.design.genes / len(genes)
