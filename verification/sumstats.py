"""How many target people a model from summary statistics needs. The GWAS is plink2's, which must be on the PATH."""

import subprocess

import numpy as np
import pandas as pd

import tltest
from tltest.simulation import FAR, NEAR, SOURCE
from verification.checks import Check
from verification.studies import draw_sites, needed, pretrain, run, write_cohort

GENES, CHROMOSOMES, VARIANTS = 330, 22, 60  # half of a gene's variants are typed, whether causal or not
SOURCE_SIGNAL, TARGET_SIGNAL = (40, 600), (15, 150)  # n times the share of variance that a gene explains
TRAITS, GENES_IN_TRAIT = 120, 30  # in each target
FLIPPED = 0.02
COHORTS = {
    "source": (10_000, SOURCE),
    "reference": (500, SOURCE),
    "distant": (500, FAR),
    "near": (4000, NEAR),
    "admixed": (4000, (0.2, 0, 0.8), 0.15),
}
FROM_SUMSTATS = {"sumstats": ("gwas", "reference"), "flipped": ("flipped", "reference"), "wrong": ("gwas", "distant")}
GOALS = {
    "summary statistics / individual data": ("sumstats", "individual", 1.1),
    "2% of alleles flipped / individual data": ("flipped", "individual", 1.2),
    "reference of the wrong ancestry / no source": ("wrong", "none", 1.0),
}


def checks(rng, folder):
    sites = draw_sites(rng, folder, ["additive"] * GENES, VARIANTS, CHROMOSOMES)
    typed = [site.half(rng) for site in sites]
    cohorts = {name: write_cohort(rng, folder / name, sites, typed, *people) for name, people in COHORTS.items()}
    models = {"individual": _train_source(rng, cohorts["source"], np.array([int(s.gene.chrom) for s in sites]))}
    for name, (gwas, reference) in FROM_SUMSTATS.items():
        models[name] = pretrain(folder / name, bfile=folder / reference, sumstats=folder / gwas)
    results = []
    for target in ("near", "admixed"):
        people = _people_needed(rng, cohorts[target], models)
        for name, (model, baseline, most) in GOALS.items():
            results.append(Check(name, f"{target} target", people[model] / people[baseline], most=most))
    return results


def _draw_traits(rng, values, acts, limits):
    """Traits (t, n) of variance 1, in which the genes of `acts` (t, genes) have a log-uniform signal; and that."""
    signal = acts * np.exp(rng.uniform(*np.log(limits), acts.shape))
    share = signal / values.shape[1]
    noise = np.sqrt(1 - share.sum(axis=1, keepdims=True)) * rng.normal(size=(len(acts), values.shape[1]))
    return np.sqrt(share) @ values + noise, signal


def _train_source(rng, source, chroms):
    """A trait for each chromosome, as a GWAS by plink2 and as a model from individual data, which is returned."""
    folder, parts = source.prefix.parent, []
    traits, _ = _draw_traits(rng, source.values, np.unique(chroms)[:, None] == chroms, SOURCE_SIGNAL)
    for chrom, trait in enumerate(traits, 1):
        source.table(".pheno", ["y"], trait[None])
        glm = f"--bfile source --chr {chrom} --pheno source.pheno --glm allow-no-covars --threads 1 --memory 1000"
        subprocess.run(["plink2", *glm.split()], cwd=folder, check=True, capture_output=True)
        parts.append(pd.read_csv(folder / "plink2.y.glm.linear", sep="\t", dtype=str, keep_default_na=False))
    gwas = pd.concat(parts)
    gwas.to_csv(folder / "gwas", sep="\t", index=False)
    wrong = rng.random(len(gwas)) < FLIPPED
    other = np.where(gwas["A1"] == gwas["REF"], gwas["ALT"], gwas["REF"])
    gwas.assign(A1=np.where(wrong, other, gwas["A1"])).to_csv(folder / "flipped", sep="\t", index=False)
    return pretrain(folder / "individual", **source.files(traits[chroms - 1]))


def _people_needed(rng, target, models):
    acts = rng.permuted(np.tile(np.arange(GENES) < GENES_IN_TRAIT, (TRAITS, 1)), axis=1)
    traits, signal = _draw_traits(rng, target.values, acts, TARGET_SIGNAL)
    files = target.files(traits, [f"y{t}" for t in range(TRAITS)]) | {"p_only": True}
    sources = {name: {"model": model, "no_overlap": True} for name, model in models.items()}
    sources["none"] = {"genes": target.prefix.with_name("genes.glist")}
    p = {name: run(tltest.test, target.prefix, **files, **source)["p"] for name, source in sources.items()}
    return {name: needed(signal[acts], each.to_numpy(float).reshape(GENES, TRAITS).T[acts]) for name, each in p.items()}
