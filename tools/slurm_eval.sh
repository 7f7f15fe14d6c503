#!/usr/bin/env bash
# usage: slurm_eval.sh PARTITION JOB_NAME MODEL... [options of mmvqa eval]
# Set GPUS, GPUS_PER_NODE (0 on CPUs), CPUS_PER_TASK and SRUN_ARGS as for MMAction2.
exec bash "$(dirname "$0")/_srun.sh" eval "$@"
