# A synthetic study. `tltest run` takes this file; its paths are relative to this folder.
out: results/nicotine
settings: {genes: genes.glist, compare: true, seed: 1}
source: {name: source, bfile: source, pheno: source.pheno, covar: source.covar}
targets:
  - {name: near, bfile: near, pheno: near.pheno, covar: near.covar}
  - {name: admixed, bfile: admixed, pheno: admixed.pheno, covar: admixed.covar}
