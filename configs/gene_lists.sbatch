#!/bin/bash
# One tltest command over gene lists, as a plain Slurm array. Task I takes the Ith file in the folder LISTS, by name,
# and writes OUT.listI.*. Options given to sbatch win over the #SBATCH lines.
#
#     sbatch --array=1-N configs/gene_lists.sbatch LISTS OUT COMMAND [FLAGS...]
#
# For 20 lists, from a file with one gene on each line:
#
#     mkdir lists && split --number=r/20 genes.txt lists/
#     sbatch --array=1-20 configs/gene_lists.sbatch lists ukb pretrain --config ukb.yaml
#     tltest merge ukb.list{1..20}.ckpt --out ukb     # once all have ended. Unlike *, {1..20} shows a missing list
#
# If tasks fail, submit them again: finished lists end at once, and the others resume.

#SBATCH --job-name=tltest
#SBATCH --time=4:00:00
#SBATCH --cpus-per-task=2
#SBATCH --mem=8G
#SBATCH --output=tltest.%A_%a.log

set -euo pipefail
shopt -s nullglob
task=${SLURM_ARRAY_TASK_ID:?submit this script with sbatch --array=1-N}
folder=${1:?give LISTS, the folder of gene lists}
out=${2:?give OUT, the start of the names of the outputs}
command=${3:?give COMMAND, such as pretrain or test}
lists=("$folder"/*)
if ((task < 1 || task > ${#lists[@]})); then
    echo "Task $task has no list: $folder holds ${#lists[@]} files, and tasks count from 1." >&2
    exit 1
fi

# Load the environment that has tltest here, if it is not on the PATH from which you submit.
# tltest takes its threads and memory from the job.
exec tltest "$command" "${@:4}" --gene-list="${lists[task - 1]}" --out="$out.list$task"
