"""A study's target in other shapes: a few of its genes, among millions of other variants, or in another format."""

import os
from itertools import groupby
from pathlib import Path
from shutil import copyfile

import numpy as np

from benchmarks.commands import timed
from benchmarks.data import Study, building
from tltest.io.records import Gene
from tltest.simulation.fileset import BED_START, bim_rows

_PAST_THE_GENES = 100_000_000  # bases


def write_sample(study: Study, genes: list[Gene], prefix: Path) -> None:
    """A fileset of these genes alone, and PREFIX.setid, which gives each variant's gene."""
    genotypes = study.genotypes("target")
    rows = {gene.name: genotypes.within(gene.chrom, gene.start, gene.end) for gene in genes}
    kept = np.concatenate(list(rows.values()))
    prefix.with_suffix(".bed").write_bytes(BED_START + _packed(study)[kept].tobytes())
    prefix.with_suffix(".bim").write_text(bim_rows(genotypes.variants[kept]))
    copyfile(study.file("target", "fam"), prefix.with_suffix(".fam"))
    sets = (f"{gene} {name}\n" for gene, own in rows.items() for name in genotypes.variants[own].id)
    prefix.with_suffix(".setid").write_text("".join(sets))


def padded(study: Study, rows: int) -> Path:
    """The prefix of a fileset of `rows` variants. Each chromosome ends in constant filler, a hole in the .bed."""
    folder = study.folder / f"padded{rows}"
    if not folder.exists():
        with building(folder) as partial:
            copyfile(study.file("target", "fam"), partial / "target.fam")
            _write_padded(study, rows, partial / "target")
    return folder / "target"


def converted(study: Study, plink2: str) -> Path:
    """The prefix of the target as .pgen, .pvar and .psam, and as .bgen (version 1.2, 8 bits) and .sample."""
    folder = study.folder / "converted"
    if not folder.exists():
        with building(folder) as partial:
            formats = ("--make-pgen", "--export", "bgen-1.2", "bits=8", "--memory", 2000)
            timed(plink2, "--bfile", study.folder / "target", *formats, "--out", partial / "target")
    return folder / "target"


def forget(*paths: Path) -> None:
    """Drop these files from Linux's page cache, as on a node that has yet to read them."""
    for path in paths if hasattr(os, "posix_fadvise") else ():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _packed(study: Study) -> np.ndarray:
    """(variants, bytes) of the target's .bed."""
    bed = np.memmap(study.file("target", "bed"), mode="r", offset=len(BED_START))
    return bed.reshape(-1, -(-study.design.target // 4))


def _write_padded(study: Study, rows: int, prefix: Path) -> None:
    packed, lines = _packed(study), study.file("target", "bim").read_text().splitlines(keepends=True)
    chromosomes = {chrom: list(own) for chrom, own in groupby(lines, lambda line: line.split()[0])}
    fillers = np.array_split(np.arange(rows - len(lines)), len(chromosomes))
    with prefix.with_suffix(".bed").open("wb") as bed, prefix.with_suffix(".bim").open("w") as bim:
        bed.write(BED_START)
        for (chrom, own), filler in zip(chromosomes.items(), fillers, strict=True):
            bed.write(packed[: len(own)])
            bed.seek(len(filler) * packed.shape[1], os.SEEK_CUR)
            bim.writelines(own)
            bim.writelines(f"{chrom}\trs{i + 1}\t0\t{_PAST_THE_GENES + i}\tA\tG\n" for i in filler.tolist())
            packed = packed[len(own) :]
        bed.truncate()
