"""What happened to each variant of a gene in the target, and its effect there and in the source."""

import logging

import numpy as np
import pandas as pd

from tltest.cohort.matching import Aligned
from tltest.io.records import Array, Gene, SourceGene
from tltest.stats.gene_test import MIN_OWN_MAC
from tltest.stats.scores import Scores, effects
from tltest.steps.rows import PLACE, Block, about, tally
from tltest.steps.target import TargetGene

log = logging.getLogger(__name__)
NAMES = ("id", "pos", "a1", "a2")
NUMBERS = ("frequency", "effect", "se", "in_model", "source_frequency", "source_effect", "source_se")
COLUMNS = ("gene", *PLACE, "pheno", *NAMES, "fate", *NUMBERS)
_KEPT, _ABSENT = np.array([["kept"], ["absent"]], object)


def variant_block(gene: Gene, read: TargetGene, pheno: str, estimates: Array) -> Block:
    """The kept variants with their `estimates` (2, m), the source's that the target lacks, and the dropped ones."""
    data, m = read.data, len(read.data.variants)
    source, aligned = (read.source, read.aligned) if m else (None, None)
    absent = source.variants[aligned.absent] if source and aligned else data.variants[:0]
    numbers = np.full((len(NUMBERS), m + len(absent) + len(data.dropped)), np.nan)
    numbers[0, :m], numbers[1:3, :m] = data.frequency, estimates
    if source and aligned:
        numbers[3:, : m + len(absent)] = _in_source(source, aligned)
    fate = np.concatenate([aligned.match if aligned else _KEPT.repeat(m), _ABSENT.repeat(len(absent)), data.reasons])
    parts = data.variants, absent, data.dropped
    names = {name: np.concatenate([getattr(part, name) for part in parts]) for name in NAMES}
    return about(gene) | names | dict(zip(NUMBERS, numbers, strict=True), pheno=pheno, fate=fate)


def estimates(mac: Array, scores: Scores, kept: Array, trait: int) -> Array:
    """Each variant's effect and standard error. `kept` are the pooled columns that the `scores` are of."""
    (own,) = (mac >= MIN_OWN_MAC).nonzero()
    result, singles = np.full((2, len(mac)), np.nan), kept.searchsorted(len(own))
    result[:, own[kept[:singles]]] = [column[:singles] for column in effects(scores, trait)]
    return result


def report_variants(table: pd.DataFrame) -> None:
    log.info("Variants: %s.", tally(table["fate"]) or "none")


def _in_source(source: SourceGene, aligned: Aligned) -> Array:
    """For the kept variants, on the allele that the target counts, and then for the absent ones."""
    columns = np.zeros((4, len(source.variants) + 1))
    columns[1:, :-1] = source.frequency, source.effect, source.se
    columns[0, source.model.used], columns[1:, -1] = 1, np.nan  # the row -1 is a variant that the source lacks
    columns = columns[:, np.concatenate([aligned.source_row, aligned.absent])]
    if len(flipped := (aligned.sign < 0).nonzero()[0]):
        columns[1:3, flipped] = 1 - columns[1, flipped], -columns[2, flipped]
    return columns
