"""Train a model for each gene in the source cohort."""

import logging
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tltest.cohort.folds import gene_seed
from tltest.cohort.genes import annotated_genes
from tltest.cohort.overlap import digest, samples_text
from tltest.cohort.variants import MAX_KEPT, GeneData, GeneReader
from tltest.engine.batches import Tables
from tltest.engine.job import Job
from tltest.engine.parts import OUTPUTS
from tltest.io.checkpoint import pack, write_checkpoint
from tltest.io.outputs import read_results
from tltest.io.records import Array, Gene, SourceGene, Variants
from tltest.model.features import People
from tltest.model.fitting import Fit, Fitter, Prepared
from tltest.model.screen import nonadditive_columns
from tltest.model.tagging import ld_panel
from tltest.settings import Settings
from tltest.stats.gene_test import source_evidence
from tltest.stats.scores import Scores, effects
from tltest.steps.panels import Panel, Panels
from tltest.steps.rows import PLACE, Block, about, frame, guarded, probability, report_genes, require_variants
from tltest.steps.target import open_cohort

log = logging.getLogger(__name__)
MIN_MAC = 10  # rarer variants never enter a checkpoint, where they could point to a person
COLUMNS: tuple[str, ...] = ("gene", "p_source", "log10p_source", "r2", "lambda", "network_share", "n_used")
COLUMNS += ("pheno", *PLACE, "n", "n_variants", "status")


@dataclass(frozen=True)
class _Pending:
    """A gene that waits for its network."""

    row: Block
    prepared: Prepared
    variants: Variants
    summaries: Array  # (3, m) frequency, effect and standard error
    gram: Array


def pretrain(settings: Settings, genotypes: Any = None) -> pd.DataFrame:
    """Writes OUT.ckpt, OUT.samples and OUT.source.tsv, and returns the last.

    `genotypes`, an array from `pandas_plink.read_plink1_bin`, takes the place of a fileset.
    """
    with Job("pretrain", settings, OUTPUTS["pretrain"]) as job:
        if not job.done:
            source = _Source(job, genotypes)
            rows = job.share(source.counts + 1)
            tables = job.work(rows, source.sizes[rows], source.train)
            source.write(job, [source.genes[row] for row in rows], tables)
    return read_results(job.path(".source.tsv"))


class _Source:
    def __init__(self, job: Job, genotypes: Any) -> None:
        self.settings, self.fitter = job.settings, Fitter(job.settings)
        self.cohort = open_cohort(job, genotypes)
        self.genes = annotated_genes(self.cohort)
        self.panels = Panels(self.cohort, self.genes)
        self.panels.require_one("pretrain")
        self.reader = GeneReader(self.cohort, MIN_MAC)
        self.counts = np.array([self.reader.count(gene) for gene in self.genes])
        require_variants(self.counts, self.genes, self.cohort)
        m = self.counts.clip(max=MAX_KEPT)
        self.sizes = 8 * m**2 + 12 * self.fitter.most_inputs(m) * len(self.cohort.rows)

    def train(self, rows: Array) -> Tables:
        blocks, pending, fates = [], [], Counter[str]()
        for gene in (self.genes[row] for row in rows):
            panels, skipped = self.panels.for_gene(gene)
            blocks += [about(gene) | {"pheno": name, "status": why, "entry": b""} for name, why in skipped.items()]
            for panel in panels:
                blocks.append(row := about(gene) | {"pheno": panel.names[0], "entry": b""})
                with guarded(gene, row):
                    data = self.reader.read(gene, panel.layout.people)
                    fates.update({"kept": len(data.variants)} | Counter(data.reasons))
                    row |= {"n": len(panel.layout.people), "n_variants": len(data.variants), "status": data.status}
                    if len(data.variants):
                        pending += self._prepare(gene, data, panel, row)
        for each, fit in zip(pending, self.fitter.finish([gene.prepared for gene in pending]), strict=True):
            each.row.update(_finished(each, fit))
        variants = pd.DataFrame({"fate": list(fates), "count": list(fates.values())})
        return {"genes": frame(blocks, (*COLUMNS, "entry")), "variants": variants}

    def _prepare(self, gene: Gene, data: GeneData, panel: Panel, row: Block) -> list[_Pending]:
        scores, kept = Scores.of(panel.nulls[0], data.dosage)
        if not len(kept):
            row["status"] = "explained_by_covariates"
            return []
        layout, people = panel.layout, People(data.dosage, panel.traits[0])
        seed = gene_seed(self.settings.seed, gene)
        prepared, found = self.fitter.prepare(people, layout.folds[-1].start, seed, layout.design.basis)
        log_p = source_evidence(scores, *nonadditive_columns(found, data.dosage))
        row |= {"p_source": float(probability(log_p)), "log10p_source": -log_p / np.log(10)}
        summaries = np.full((3, len(data.variants)), np.nan)
        summaries[0], summaries[1:, kept] = data.frequency, effects(scores, 0)
        return [_Pending(row, prepared, data.variants, summaries, found.additive.gram)]

    def write(self, job: Job, genes: list[Gene], tables: Tables) -> None:
        table, fates = tables["genes"][list(COLUMNS)], tables["variants"].groupby("fate")["count"].sum()
        log.info("Variants: %s.", ", ".join(f"{count} {fate}" for fate, count in fates.items()) or "none")
        report_genes(table, "p_source", bool(self.settings.shard))
        log.info("%d genes have hidden layers.", (table["network_share"] > 0).sum())
        samples = samples_text(self.cohort.ids.iloc[self.panels.people])
        covariates = [name for group in self.panels.traits.groups for name in group.covariate_names]
        made = job.provenance | {
            "samples_digest": digest(samples),
            "n": len(self.panels.people),
            "traits": self.panels.traits.names,
            "covariates": list(dict.fromkeys(covariates)),
        }
        write_checkpoint(job.staged(".ckpt"), genes, table, tables["genes"]["entry"].tolist(), made)
        job.staged(".samples").write_text(samples, encoding="utf-8", newline="")
        job.write_table(".source.tsv", table)


def _finished(gene: _Pending, fit: Fit) -> Block:
    frequency, effect, se = gene.summaries.astype(np.float32)
    panel, ld = ld_panel(gene.gram, fit.model.used)
    entry = SourceGene(gene.variants, frequency, gene.prepared.sd.astype(np.float32), effect, se, panel, ld, fit.model)
    return {
        "r2": fit.r2,
        "lambda": fit.penalty,
        "network_share": fit.mix,
        "n_used": len(fit.model.used),
        "entry": pack(entry),
    }
