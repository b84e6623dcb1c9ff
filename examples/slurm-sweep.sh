#!/usr/bin/env bash
#SBATCH --job-name=convkit
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=4
#
# Spreads a convkit run over the tasks of a Slurm job array, one GPU each, and joins their results:
#
#   sbatch --array=1-8 examples/slurm-sweep.sh FOLDER bench cases/resnet50.csv --op all
#
# Every node must see FOLDER. The task that ends last writes FOLDER/JOB.csv, where JOB is the array's job number.
# CONVKIT names the program if it is not on the PATH.
set -euo pipefail

refuse() {
    echo "slurm-sweep.sh: $1" >&2
    exit 2
}

[[ $# -ge 3 && -n ${SLURM_ARRAY_TASK_ID-} ]] ||
    refuse "usage: sbatch --array=1-N slurm-sweep.sh FOLDER bench|verify|tune CASES... [OPTIONS]"
job=$1/$SLURM_ARRAY_JOB_ID
count=$SLURM_ARRAY_TASK_COUNT
shift
mkdir -p -- "$job"

# A list such as --array=2,3,7 gives a task no place among the others, so each takes the first shard that is free.
# A link is made atomically, on NFS too, and names its owner: a requeued task finds its shard again.
for ((shard = 1; shard <= count; shard++)); do
    ln -s -- "$SLURM_ARRAY_TASK_ID" "$job/$shard.task" 2>/dev/null || true
    [[ $(readlink -- "$job/$shard.task") != "$SLURM_ARRAY_TASK_ID" ]] || break
done
((shard <= count)) || refuse "cannot claim one of the $count shards in $job"

status=0
"${CONVKIT:-convkit}" "$@" --shard "$shard/$count" -o "$job/$shard.csv" || status=$?
echo "$status" >"$job/$shard.status"

# Tasks that end together may all join, so each writes aside and renames.
ended=("$job"/*.status)
if ((${#ended[@]} == count)); then
    cat -- "$job"/*.csv >"$job/$shard.joined"
    mv -- "$job/$shard.joined" "$job.csv"
    echo "The shards are joined in $job.csv"
fi
exit "$status"
