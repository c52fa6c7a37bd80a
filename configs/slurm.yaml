# The synthetic study in example_data/, through Slurm:  tltest run configs/slurm.yaml
# Only the last section differs from example.yaml. docs/clusters.md lists its keys.

out: ../results/slurm
settings: {genes: ../example_data/genes.glist, compare: true, seed: 1}
source:
  name: source
  bfile: ../example_data/source
  pheno: ../example_data/source.pheno
  covar: ../example_data/source.covar
targets:
  - {name: near, bfile: ../example_data/near, pheno: ../example_data/near.pheno, covar: ../example_data/near.covar}

slurm:  # for each task
  shards: 2
  time: 0:10:00
  memory: 4G
  cpus: 1
  # partition: short
  # account: my-lab
  # sbatch: {mail-type: FAIL}
  pretrain:  # one command's own values
    shards: 4
    # gpus: 1
    # partition: gpu
