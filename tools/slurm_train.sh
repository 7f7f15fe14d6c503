#!/usr/bin/env bash
# usage: slurm_train.sh PARTITION JOB_NAME CONFIG [options of mmvqa train]
# Set GPUS, GPUS_PER_NODE (0 on CPUs), CPUS_PER_TASK and SRUN_ARGS as for MMAction2.
exec bash "$(dirname "$0")/_srun.sh" train "$@"
