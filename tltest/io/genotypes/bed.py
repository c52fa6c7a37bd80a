"""PLINK 1 filesets, through bed-reader."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed

from tltest.errors import InputError
from tltest.io.genotypes.bim import scan_bim
from tltest.io.genotypes.interface import Genotypes
from tltest.io.records import Array
from tltest.io.text import first_bytes

BY_VARIANT, BY_PERSON = b"l\x1b\x01", b"l\x1b\x00"
CALLS_PER_THREAD = 2_000_000  # bed-reader starts its threads anew for each read


def open_bed_fileset(paths: list[Path], people: pd.DataFrame, threads: int) -> Genotypes:
    bed, variants = paths[0], scan_bim(paths[1])
    _check_size(bed, len(people), len(variants))
    reader = open_bed(bed, iid_count=len(people), sid_count=len(variants))
    return Genotypes(paths, people, variants, partial(_decode, reader, threads))


def _check_size(bed: Path, n: int, m: int) -> None:
    magic = first_bytes(bed, 3)
    if magic not in (BY_VARIANT, BY_PERSON):
        raise InputError(f"{bed} is not a PLINK 1 genotype file. Write it again with plink2 --make-bed.")
    expected = 3 + (m * -(-n // 4) if magic == BY_VARIANT else n * -(-m // 4))
    if (size := bed.stat().st_size) != expected:
        raise InputError(
            f"{bed} has {size:,} bytes, but the {m:,} variants of its .bim and the {n:,} people of its .fam need "
            f"{expected:,}. One of the three is cut short or belongs to another fileset: copy them again."
        )


def _decode(reader: open_bed, threads: int, variants: Array, people: Array) -> Array:
    threads = min(threads, 1 + len(variants) * len(people) // CALLS_PER_THREAD)
    return reader.read((people, variants), dtype=np.int8, order="F", num_threads=threads).T
