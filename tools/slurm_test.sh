#!/usr/bin/env bash
# usage: slurm_test.sh PARTITION JOB_NAME CONFIG [CHECKPOINT] [options of mmvqa test]
# Set GPUS, GPUS_PER_NODE (0 on CPUs), CPUS_PER_TASK and SRUN_ARGS as for MMAction2.
exec bash "$(dirname "$0")/_srun.sh" test "$@"
