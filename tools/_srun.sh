#!/usr/bin/env bash
# What the slurm_*.sh scripts share: COMMAND PARTITION JOB_NAME CONFIG [ARGUMENT...]
set -euo pipefail
if (($# < 4)); then
  echo "usage: slurm_$1.sh PARTITION JOB_NAME CONFIG_OR_MODEL [arguments of mmvqa $1]" >&2
  exit 2
fi

tasks=${GPUS:-8}
gpus_per_node=${GPUS_PER_NODE:-$((tasks < 8 ? tasks : 8))}
flags=(--partition="$2" --job-name="$3" --ntasks="$tasks" --cpus-per-task="${CPUS_PER_TASK:-5}")
if ((gpus_per_node)); then
  flags+=(--gres="gpu:$gpus_per_node" --ntasks-per-node="$gpus_per_node")
fi
read -ra more <<<"${SRUN_ARGS:-}"
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-${CPUS_PER_TASK:-5}} PYTHONUNBUFFERED=1
exec srun "${flags[@]}" --kill-on-bad-exit=1 ${more[@]+"${more[@]}"} \
  python3 "$(dirname "$0")/$1.py" "${@:4}" --launcher slurm
