"""What `transfer` and `test` share: each gene against each panel of traits, its variants, and its held-out error."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tltest.cohort.folds import gene_seed
from tltest.cohort.overlap import check_overlap
from tltest.engine.batches import Tables
from tltest.engine.job import Job
from tltest.io.records import Array, Gene, SourceGene
from tltest.stats.gene_test import pooled
from tltest.stats.scores import Scores
from tltest.steps import heldout, variant_table
from tltest.steps.heldout import Case, HeldOut
from tltest.steps.panels import Panel, Panels
from tltest.steps.rows import PLACE, Block, about, frame, guarded
from tltest.steps.target import Target, TargetGene

Tester = Callable[[int, TargetGene, Scores], Block]  # a gene's row, the gene, and its scores -> columns with log10p


@dataclass
class Result:
    """One gene against one panel, or against a trait that cannot be tested."""

    row: int  # of the genes that were asked for
    block: Block
    source: SourceGene | None
    cases: dict[str, Case] = field(default_factory=dict)  # "transferred" and "direct", where they apply
    held_out: dict[str, HeldOut] = field(default_factory=dict)


class Analysis:
    def __init__(self, job: Job, genotypes: Any, tester: Tester | None = None) -> None:
        self.job, self.settings, self._tester = job, job.settings, tester
        self.target = Target(job, genotypes, needs_model=job.command == "transfer")
        self.panels = Panels(self.target.cohort, self.target.genes)
        if job.command == "transfer":
            self.panels.require_one("transfer")
        if self.target.checkpoint:
            check_overlap(self.target.checkpoint, self.target.cohort, self.panels.people)
        self._validates = job.command == "transfer" or not self.settings.p_only
        trains = self._validates and (self.settings.compare or not self.target.checkpoint)
        self._fitter = heldout.direct_fitter(self.settings) if trains else None
        self.panels.find_relatives()
        # The suffix of each model's columns.
        self.models = {"transferred": ""} if self.target.checkpoint else {"direct": ""}
        if self.target.checkpoint and self.settings.compare:
            self.models["direct"] = "_direct"

    def run(self, summarise: Callable[[list[Result]], Tables]) -> Tables:
        """This shard's tables: those that `summarise` makes of each batch, "folds" and "variants"."""
        rows = self.job.share(self.target.counts + 1)

        def batch(part: Array) -> Tables:
            variants: list[Block] = []
            results = [result for row in part.tolist() for result in self._gene(row, variants)]
            self._cross_validate(results)
            tables = {"folds": self._fold_table(results), "variants": frame(variants, variant_table.COLUMNS)}
            return summarise(results) | tables

        tables = self.job.work(rows, self.target.sizes(rows, self.panels.per_gene, bool(self._fitter)), batch)
        variant_table.report_variants(tables["variants"])
        return tables

    def write(self, tables: Tables) -> None:
        for name in ("folds", "variants"):
            self.job.write_table(f".{self.job.command}.{name}.tsv.gz", tables[name])

    def _gene(self, row: int, variants: list[Block]) -> list[Result]:
        """The gene's variants are listed for the trait with which it is most associated."""
        gene, source = self.target.genes[row], self.target.source(row)
        panels, skipped = self.panels.for_gene(gene)
        known = about(gene) | {"p_source": self.target.evidence[0, row], "row": row}
        results = [Result(row, known | {"pheno": name, "status": why}, source) for name, why in skipped.items()]
        listings = []
        for panel in panels:
            results.append(result := Result(row, known | {"pheno": panel.names}, source))
            with guarded(gene, result.block):
                listings.append(self._panel(gene, panel, result))
        if listings:
            variants += max(listings, key=lambda listing: listing[0])[1]
        return results

    def _panel(self, gene: Gene, panel: Panel, result: Result) -> tuple[float, list[Block]]:
        """Fill in `result`. Returns the largest log10p, and the variants' rows for its trait."""
        read = self.target.read(gene, result.source, panel.layout.people)
        result.block |= read.row
        if not len(read.data.variants):
            return -1.0, variant_table.dropped_blocks(gene, read, panel.names[0])
        columns, best = pooled(read.data.dosage, read.data.frequency, read.data.mac), None
        for null in panel.nulls:
            scores, kept = Scores.of(null, columns)
            found = self._tester(result.row, read, scores) if self._tester and len(scores) else {}
            for name, values in found.items():
                result.block.setdefault(name, np.full(len(panel.names), np.nan))[null.traits] = values
            strength = found.get("log10p", np.zeros(1))
            if best is None or strength.max() > best[0]:
                best = strength.max(), scores, kept, int(strength.argmax())
        assert best is not None
        strongest, scores, kept, trait = best
        if len(scores):
            result.cases = self._cases(gene, panel, read)
        else:
            result.block["status"] = "explained_by_covariates"
        pheno = panel.names[scores.null.traits[trait]]
        return strongest, variant_table.variant_blocks(gene, read, pheno, scores, kept, trait)

    def _cases(self, gene: Gene, panel: Panel, read: TargetGene) -> dict[str, Case]:
        seed, cases = gene_seed(self.settings.seed, gene), {}
        if self._validates and read.source and read.features is not None:
            cases["transferred"] = Case(read.features, panel, seed, read.source.model.output)
        if self._fitter:
            cases["direct"] = Case(read.data.dosage, panel, seed)
        return cases

    def _cross_validate(self, results: list[Result]) -> None:
        for model in self.models:
            chosen = [result for result in results if model in result.cases]
            cases = [result.cases[model] for result in chosen]
            trained = self._fitter if model == "direct" else None
            found = heldout.direct(cases, trained) if trained else heldout.transferred(cases, self.settings)
            for result, held_out in zip(chosen, found, strict=True):
                result.held_out[model] = held_out

    def _fold_table(self, results: list[Result]) -> pd.DataFrame:
        names = {m: [f"mse{suffix}_{k + 1}" for k in range(self.settings.folds)] for m, suffix in self.models.items()}
        blocks = [
            result.block
            | {name: mse for m, held in result.held_out.items() for name, mse in zip(names[m], held.mse.T, strict=True)}
            for result in results
            if result.held_out
        ]
        return frame(blocks, ("gene", *PLACE, "pheno", *(name for columns in names.values() for name in columns)))
