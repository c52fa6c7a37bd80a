"""What it costs that a target lacks half of the source's variants: `python -m verification.missing`.

The commands train two models in one source: on every variant, and with --match-bim on the target's half. Both then
test the same traits in the target. People needed are in proportion to the signal, n times the share of variance that
a gene explains, at which half of the genes are found.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import tltest
from tltest.io.records import Gene
from tltest.simulation import FAR, KINDS, NEAR, SOURCE, draw_effect, draw_locus, draw_people
from tltest.simulation.fileset import BED_START, bed_rows, bim_rows
from tltest.simulation.study import draw_variants

GOAL = 1.1
LEVEL = 2.5e-6
GENES, VARIANTS = 240, 30
SOURCE_PEOPLE, SOURCE_SIGNAL = 5000, 200
TARGET_PEOPLE, SIGNALS = 1500, np.geomspace(15, 240, 7)
TARGETS = {"near": NEAR, "distant": FAR}
RESAMPLES = 500


@dataclass(frozen=True)
class Cohort:
    prefix: Path
    values: np.ndarray  # (genes, n) standardised genetic values

    def files(self, signal, rng):
        """The settings for a new trait for each gene."""
        n = self.values.shape[1]
        traits = np.sqrt(signal / n) * self.values + np.sqrt(1 - signal / n) * rng.normal(size=self.values.shape)
        pheno = self.prefix.with_suffix(".pheno")
        pd.DataFrame(traits.T.round(3), people(self.prefix, n)).add_prefix("G").to_csv(pheno, index_label="IID")
        return {"bfile": self.prefix, "pheno": pheno, "pheno_per_gene": True}


def people(prefix, n):
    return [f"{prefix.name}{i}" for i in range(n)]


def write_cohort(prefix, n, ancestry, genes, typed, rng):
    """`genes` holds each one's variants, locus and effect, and `typed` the rows of it that the fileset has."""
    drawn, values, bed, bim = draw_people(rng, n, ancestry), [], [BED_START], []
    for (variants, locus, effect), rows in zip(genes, typed, strict=True):
        dosage = locus.genotypes(rng, drawn)
        values.append(effect.value(dosage))
        bed.append(bed_rows(dosage[rows]))
        bim.append(bim_rows(variants[rows]))
    prefix.with_suffix(".bed").write_bytes(b"".join(bed))
    prefix.with_suffix(".bim").write_text("".join(bim))
    prefix.with_suffix(".fam").write_text("".join(f"0 {name} 0 0 0 -9\n" for name in people(prefix, n)))
    return Cohort(prefix, values / np.maximum(np.std(values, axis=1, keepdims=True), 1e-9))


def write_study(folder, rng):
    """The source, and the targets by name."""
    spans, genes = [Gene(f"G{i}", "1", 100_000 * i + 1, 100_000 * i + 30_000) for i in range(GENES)], []
    (folder / "genes.glist").write_text("".join(f"1 {gene.start} {gene.end} {gene.name}\n" for gene in spans))
    for i, span in enumerate(spans):
        variants = draw_variants(rng, span, VARIANTS)
        locus = draw_locus(rng, len(variants))
        genes.append((variants, locus, draw_effect(rng, locus, KINDS[i % len(KINDS)])))
    halves = [np.sort(rng.permutation(len(variants))[: len(variants) // 2]) for variants, *_ in genes]
    source = write_cohort(folder / "source", SOURCE_PEOPLE, SOURCE, genes, [slice(None)] * GENES, rng)
    targets = {name: write_cohort(folder / name, TARGET_PEOPLE, TARGETS[name], genes, halves, rng) for name in TARGETS}
    return source, targets


def discoveries(target, models, rng):
    """(models, signals, genes): whether each gene is found."""
    found = np.zeros((len(models), len(SIGNALS), GENES), bool)
    for s, signal in enumerate(SIGNALS):
        files = target.files(signal, rng) | {"out": target.prefix, "p_only": True, "force": True, "threads": 1}
        for m, model in enumerate(models):
            found[m, s] = tltest.test(tltest.Settings(model=model, **files))["p"] < LEVEL
    return found


def ratio(found):
    """The signal that the first model needs for half power, over the second's. NaN if either never reaches it."""
    power = np.sort(found.mean(axis=2), axis=1)
    first, second = (np.interp(0.5, curve, np.log(SIGNALS), np.nan, np.nan) for curve in power)
    return np.exp(first - second)


def summary(found, rng):
    """The ratio for each kind of gene and for all, with its standard error from resampling the genes."""
    kinds = {kind: np.arange(i, GENES, len(KINDS)) for i, kind in enumerate(KINDS)} | {"all": np.arange(GENES)}
    for kind, genes in kinds.items():
        resampled = [ratio(found[..., rng.choice(genes, len(genes))]) for _ in range(RESAMPLES)]
        yield {"genes": kind, "ratio": ratio(found[..., genes]), "se": np.nanstd(resampled)}


def measure(folder, seed):
    rng = np.random.default_rng(seed)
    source, targets = write_study(folder, rng)
    files = source.files(SOURCE_SIGNAL, rng) | {"genes": folder / "genes.glist", "threads": 1}
    tltest.pretrain(tltest.Settings(out=folder / "whole", **files))
    tltest.pretrain(tltest.Settings(out=folder / "half", match_bim=folder / "near.bim", **files))
    models = [folder / "whole.ckpt", folder / "half.ckpt"]
    found = {name: discoveries(target, models, rng) for name, target in targets.items()}
    return pd.DataFrame([{"target": name} | row for name in found for row in summary(found[name], rng)])


def main(seed="1"):
    with TemporaryDirectory() as folder:
        table = measure(Path(folder), int(seed))
    passed = (table.query("genes == 'all'")["ratio"] <= GOAL).all()
    print(table.to_string(index=False, float_format="%.2f"))
    print(f"{'PASS' if passed else 'FAIL'}: over all genes, the goal is at most {GOAL} in each target.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
