"""What happened to each variant of a gene in the target, and its effect there and in the source."""

import logging

import numpy as np
import pandas as pd

from tltest.io.records import Array, Gene, SourceGene, Variants
from tltest.stats.gene_test import MIN_OWN_MAC
from tltest.stats.scores import Scores, effects
from tltest.steps.rows import PLACE, Block, about, tally
from tltest.steps.target import TargetGene

log = logging.getLogger(__name__)
COLUMNS: tuple[str, ...] = ("gene", *PLACE, "pheno", "id", "pos", "a1", "a2", "fate", "frequency", "effect", "se")
COLUMNS += ("in_model", "source_frequency", "source_effect", "source_se")


def variant_blocks(gene: Gene, read: TargetGene, pheno: str, scores: Scores, kept: Array, trait: int) -> list[Block]:
    """The kept variants, the dropped ones, and the source's that the target lacks. `kept` are the rows of `scores`."""
    data, source, aligned = read.data, read.source, read.aligned
    own = np.flatnonzero(data.mac >= MIN_OWN_MAC)
    estimates, single = np.full((2, len(data.variants)), np.nan), kept < len(own)
    estimates[:, own[kept[single]]] = np.array(effects(scores, trait))[:, single]
    first = _names(data.variants) | {"frequency": data.frequency, "effect": estimates[0], "se": estimates[1]}
    blocks = [first | {"fate": "kept"}]
    if source and aligned:
        blocks = [first | {"fate": aligned.match} | _in_source(source, aligned.source_row, aligned.sign)]
        if len(absent := aligned.absent):
            blocks.append(_names(source.variants[absent]) | {"fate": "absent"} | _in_source(source, absent, np.ones(1)))
    blocks += dropped_blocks(gene, read, pheno)
    return [about(gene) | {"pheno": pheno} | block for block in blocks]


def dropped_blocks(gene: Gene, read: TargetGene, pheno: str) -> list[Block]:
    if not len(read.data.dropped):
        return []
    return [about(gene) | {"pheno": pheno, "fate": read.data.reasons} | _names(read.data.dropped)]


def report_variants(table: pd.DataFrame) -> None:
    log.info("Variants: %s.", tally(table["fate"]) or "none")


def _names(variants: Variants) -> Block:
    return {"id": variants.id, "pos": variants.pos, "a1": variants.a1, "a2": variants.a2}


def _in_source(source: SourceGene, rows: Array, sign: Array) -> Block:
    """On the allele that the target counts. The row -1 stands for a variant that the source lacks."""
    columns = np.full((4, len(source.variants) + 1), np.nan)
    columns[0], columns[1:, :-1] = 0, (source.frequency, source.effect, source.se)
    columns[0, source.model.used] = 1
    used, frequency, effect, se = columns[:, rows]
    frequency = np.where(sign < 0, 1 - frequency, frequency)
    return {"in_model": used, "source_frequency": frequency, "source_effect": sign * effect, "source_se": se}
