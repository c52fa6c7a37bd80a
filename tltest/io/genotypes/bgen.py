"""BGEN files, through the bgen package. A dosage counts the second allele."""

import logging
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tltest.errors import InputError
from tltest.io.genotypes.interface import Genotypes, import_extra
from tltest.io.genotypes.people import people_frame, read_sample
from tltest.io.records import Array, Variants

log = logging.getLogger(__name__)


def open_bgen_fileset(paths: list[Path], threads: int) -> Genotypes:
    bgen = import_extra("bgen", "bgen", paths[0])
    try:
        reader = bgen.BgenReader(str(paths[0]), delay_parsing=True)
        people = _people(reader, paths)
        index, variants = _variants(reader, paths[0])
    except ValueError as error:
        raise _damaged(paths[0], error) from None
    return Genotypes(paths, people, variants, partial(_decode, paths[0], reader, index))


def _people(reader: Any, paths: list[Path]) -> pd.DataFrame:
    if len(paths) == 1:
        if not reader.header.has_sample_ids:
            raise InputError(f"{paths[0]} does not name its people. Give its .sample file with --sample.")
        return people_frame(paths[0], {"iid": reader.samples})
    people = read_sample(paths[1])
    if len(people) != reader.header.nsamples:
        counts = f"{paths[1]} lists {len(people):,} people, but {paths[0]} holds {reader.header.nsamples:,}."
        raise InputError(f"{counts} Give the .sample file that came with it.")
    return people


def _variants(reader: Any, path: Path) -> tuple[Array, Variants]:
    """The variants with two alleles, and their places in the file."""
    rows = [
        (index, each.pos, _id(each), *map(sys.intern, (each.chrom, *alleles)))
        for index, each in enumerate(reader)
        if len(alleles := each.alleles) == 2
    ]
    if not rows:
        raise InputError(f"{path} holds no variant with two alleles. Split its sites with bcftools norm -m-.")
    if dropped := reader.header.nvariants - len(rows):
        log.warning("%s: %d variants are left out, since they do not have two alleles.", path, dropped)
    index, pos, ids, chrom, first, second = np.array(rows, object).T
    return index.astype(np.intp), Variants(ids, chrom, pos.astype(np.int64), second, first)


def _id(variant: Any) -> str:
    return variant.rsid if variant.rsid not in ("", ".") else variant.varid or "."


def _decode(path: Path, reader: Any, index: Array, variants: Array, people: Array) -> Array:
    dosage = np.empty((len(variants), len(people)), np.float32)
    try:
        for row, place in zip(dosage, index[variants].tolist(), strict=True):
            row[:] = _dosage(reader[place]).take(people)
    except ValueError as error:
        raise _damaged(path, error) from None
    return dosage


def _dosage(variant: Any) -> Array:
    """Scaled to two copies, so that a male's X counts 0 or 2 as in a .bed."""
    dosage, ploidy = variant.alt_dosage, variant.ploidy
    return dosage if (ploidy == 2).all() else dosage * 2 / np.where(ploidy > 0, ploidy, np.nan)


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} cannot be read as BGEN: {error}. Copy it again.")
