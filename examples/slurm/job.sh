#!/bin/sh
# sbatch job.sh PROGRAM ARGS...: each task gets a device of its own, and is rerun if a fault makes it fail.
#
# Slurm chooses the node and, where it manages GPUs, which of them the job sees (add --gres=gpu:2).
# Bulkhead divides what is visible among the tasks, and among jobs that Slurm lets share the node.
# A task that Slurm suspends gives up its device, and resumes on any free one of that model.
#SBATCH --ntasks=2

exec srun --kill-on-bad-exit \
  bulkhead run --devices 1 --wait 10m --restart 1 --suspend-on-stop \
  --report "bulkhead-$SLURM_JOB_ID.jsonl" -- "$@"
