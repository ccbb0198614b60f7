#!/usr/bin/env bash
# Builds the workspace in the current folder, with a worker on each allocated core. See docs/cluster.md.
#SBATCH --job-name=corpusmill
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=32
#SBATCH --mem-per-cpu=2G
#SBATCH --time=12:00:00
set -euo pipefail

scheduler="tcp://$(hostname):8786"
log="slurm-$SLURM_JOB_ID.dask.out"
trap 'kill $(jobs -p)' EXIT
dask scheduler --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0 &>>"$log" &
# Some versions of srun do not inherit --cpus-per-task.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  dask worker "$scheduler" --nworkers "$SLURM_CPUS_PER_TASK" --nthreads 1 --memory-limit 2GiB \
  --local-directory /tmp/"corpusmill-$SLURM_JOB_ID" --no-dashboard &>>"$log" &

until (: </dev/tcp/127.0.0.1/8786) 2>/dev/null; do kill -0 %1; sleep 1; done
dvc exp run -S "engine.scheduler='$scheduler'" "$@" &
wait -n
! kill -0 $! 2>/dev/null  # the job has failed if the scheduler or the workers ended before the build
