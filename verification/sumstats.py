"""How many target people a model from summary statistics needs: `python -m verification.sumstats [SEED]`.

It needs plink2. docs/sumstats.md gives the method and the results.
"""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import tltest
from tltest.io.records import Variants
from tltest.simulation import FAR, NEAR, SOURCE, draw_effect, draw_locus, draw_people
from tltest.simulation.fileset import BED_START, bed_rows, bim_rows

SEED = 3  # the method was not tuned on it
GENES, CHROMOSOMES, VARIANTS = 330, 22, 60  # half of a gene's variants are typed, whether causal or not
SOURCE_SIGNAL, TARGET_SIGNAL = (40, 600), (15, 150)  # n times the share of variance that a gene explains
TRAITS, GENES_IN_TRAIT = 120, 30  # in each target
FLIPPED, THRESHOLD = 0.02, 2.5e-6
COHORTS = {
    "source": (10_000, SOURCE, 0.0),
    "reference": (500, SOURCE, 0.0),
    "distant": (500, FAR, 0.0),
    "near": (4000, NEAR, 0.0),
    "admixed": (4000, (0.2, 0, 0.8), 0.15),
}
TARGETS = ("near", "admixed")
FROM_SUMSTATS = {"sumstats": ("gwas", "reference"), "flipped": ("flipped", "reference"), "wrong": ("gwas", "distant")}
GOALS = (("sumstats", "individual", 1.1), ("flipped", "individual", 1.2), ("wrong", "none", 1.0))


def write_genotypes(rng, folder):
    """Returns each cohort's genetic values (genes, n), with variance 1."""
    people = {name: draw_people(rng, *design) for name, design in COHORTS.items()}
    values, beds, bim, glist = {name: [] for name in people}, dict.fromkeys(people, BED_START), "", ""
    for g in range(GENES):
        locus, chrom, start = draw_locus(rng, VARIANTS), chromosome(g), 100_000 * (g + 1)
        effect, typed = draw_effect(rng, locus), np.sort(rng.permutation(VARIANTS)[: VARIANTS // 2])
        ids, same = np.array([f"v{g}_{j}" for j in typed]), np.ones(len(typed), object)
        bim += bim_rows(Variants(ids, chrom * same, start + typed, "A" * same, "G" * same))
        glist += f"{chrom} {start} {start + VARIANTS} G{g}\n"
        for name in people:
            dosage = locus.genotypes(rng, people[name])
            values[name].append(effect.value(dosage))
            beds[name] += bed_rows(dosage[typed])
    (folder / "genes").write_text(glist)
    for name, group in people.items():
        (folder / f"{name}.bed").write_bytes(beds[name])
        (folder / f"{name}.bim").write_text(bim)
        (folder / f"{name}.fam").write_text("".join(f"0 {name}{i} 0 0 0 -9\n" for i in range(len(group))))
    write_table(folder, "admixed.covar", ["ancestry"], people["admixed"].ancestry[:, 2:].T)
    return {name: (v - np.mean(v, axis=1)[:, None]) / np.std(v, axis=1)[:, None] for name, v in values.items()}


def chromosome(gene):
    return 1 + gene * CHROMOSOMES // GENES


def write_table(folder, name, columns, values):
    ids = pd.Index([f"{name.split('.')[0]}{i}" for i in range(values.shape[1])], name="IID")
    pd.DataFrame(values.T.round(3), ids, columns).to_csv(folder / name, sep="\t")


def draw_traits(rng, values, acts, limits):
    """Traits (t, n) of variance 1, in which the genes of `acts` (t, genes) have a log-uniform signal; and that."""
    signal = acts * np.exp(rng.uniform(*np.log(limits), acts.shape))
    share = signal / values.shape[1]
    noise = np.sqrt(1 - share.sum(axis=1, keepdims=True)) * rng.normal(size=(len(acts), values.shape[1]))
    return np.sqrt(share) @ values + noise, signal


def write_source(rng, folder, values):
    """A trait for each chromosome, as a GWAS by plink2 and as a model from individual data."""
    chroms, parts = np.arange(1, CHROMOSOMES + 1), []
    traits, _ = draw_traits(rng, values, chroms[:, None] == chromosome(np.arange(GENES)), SOURCE_SIGNAL)
    for chrom, trait in zip(chroms, traits, strict=True):
        write_table(folder, "source.pheno", ["y"], trait[None])
        glm = f"--bfile source --chr {chrom} --pheno source.pheno --glm allow-no-covars --threads 1 --memory 1000"
        subprocess.run(["plink2", *glm.split()], cwd=folder, check=True, capture_output=True)
        parts.append(pd.read_csv(folder / "plink2.y.glm.linear", sep="\t", dtype=str, keep_default_na=False))
    gwas = pd.concat(parts)
    gwas.to_csv(folder / "gwas", sep="\t", index=False)
    wrong = rng.random(len(gwas)) < FLIPPED
    other = np.where(gwas["A1"] == gwas["REF"], gwas["ALT"], gwas["REF"])
    gwas.assign(A1=np.where(wrong, other, gwas["A1"])).to_csv(folder / "flipped", sep="\t", index=False)
    write_table(folder, "source.pheno", [f"G{g}" for g in range(GENES)], traits[chromosome(np.arange(GENES)) - 1])
    run(tltest.pretrain, folder, "individual", "source", genes="genes", pheno="source.pheno", pheno_per_gene=True)


def run(command, folder, out, bfile, **settings):
    settings = {name: folder / value if isinstance(value, str) else value for name, value in settings.items()}
    return command(tltest.Settings(bfile=folder / bfile, out=folder / out, threads=1, force=True, **settings))


def write_target(rng, folder, target, values):
    """Returns the signal (traits, genes)."""
    acts = rng.permuted(np.tile(np.arange(GENES) < GENES_IN_TRAIT, (TRAITS, 1)), axis=1)
    traits, signal = draw_traits(rng, values, acts, TARGET_SIGNAL)
    write_table(folder, f"{target}.pheno", [f"y{t}" for t in range(TRAITS)], traits)
    return signal


def needed(folder, target, model, signal):
    """The signal at which a logistic curve on log signal finds half of the genes. It is proportional to people."""
    source = {"genes": "genes"} if model == "none" else {"model": f"{model}.ckpt", "no_overlap": True}
    covar = "admixed.covar" if target == "admixed" else None
    table = run(tltest.test, folder, "test", target, pheno=f"{target}.pheno", covar=covar, p_only=True, **source)
    p = table["p"].to_numpy(float).reshape(GENES, TRAITS).T
    x, sign = np.log(signal[signal > 0]), np.where(p[signal > 0] < THRESHOLD, 1, -1)
    fit = minimize(lambda b: np.logaddexp(0, -sign * b[1] * (x - b[0])).mean(), [x.mean(), 2.0])
    return float(np.exp(fit.x[0]))


def measure(seed, folder):
    rng = np.random.default_rng(seed)
    values = write_genotypes(rng, folder)
    write_source(rng, folder, values["source"])
    signals = {target: write_target(rng, folder, target, values[target]) for target in TARGETS}
    for model, (gwas, reference) in FROM_SUMSTATS.items():
        run(tltest.pretrain, folder, model, reference, genes="genes", sumstats=gwas)
    models = ("none", "individual", *FROM_SUMSTATS)
    return pd.DataFrame({t: {model: needed(folder, t, model, signals[t]) for model in models} for t in TARGETS})


def main(seed=SEED):
    logging.getLogger("tltest").addHandler(logging.NullHandler())
    with tempfile.TemporaryDirectory() as folder:
        table = measure(int(seed), Path(folder))
    print(f"Seed {seed}. People times a gene's share of variance, for 50% power:\n{table.round(1)}")
    missed = False
    for model, baseline, limit in GOALS:
        ratios = table.loc[model] / table.loc[baseline]
        passed = (ratios <= limit).all()
        missed |= not passed
        print(f"{model} / {baseline}: {ratios.round(3).to_dict()}, at most {limit}: {'ok' if passed else 'FAILED'}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
