#!/usr/bin/env bash
# usage, with mmvqa's environment active: sbatch [flags] train.sbatch CONFIG [options of mmvqa train]
# A job that is requeued goes on from its last whole epoch. Flags of sbatch override these lines.
#SBATCH --job-name=mmvqa
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=5
#SBATCH --requeue
#SBATCH --open-mode=append
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK PYTHONUNBUFFERED=1
exec srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=1 \
  mmvqa train "$@" --launcher slurm --resume
