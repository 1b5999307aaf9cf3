#!/usr/bin/env bash
# A sweep on Slurm. From a shared folder, with dail's environment active:
#     sbatch cluster/deploy/slurm.sh table3 --store results
# Submitting it again resumes the sweep, and so does Slurm's own requeueing.
#SBATCH --job-name=dail
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --gpus-per-node=4
#SBATCH --time=48:00:00
#SBATCH --requeue
#SBATCH --signal=B:TERM@60
set -euo pipefail

# A token of this job's own. It travels in the environment, so other users do not see it on a command line.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
# Ray sends one usage report even when told not to, unless it has nowhere to send it.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=none

# The script runs on the job's first node, which becomes the head.
head=$SLURMD_NODENAME
port=$((20000 + SLURM_JOB_ID % 10000))
share=(--num-cpus "$SLURM_CPUS_PER_TASK" --num-gpus "${SLURM_GPUS_ON_NODE:-0}" --block)

srun --nodes=1 --ntasks=1 --nodelist="$head" ray start --head --port "$port" --include-dashboard false "${share[@]}" &
for _ in {1..60}; do
    ray health-check --address "$head:$port" 2>/dev/null && break
    sleep 2
done

if ((others = SLURM_JOB_NUM_NODES - 1)); then
    srun --nodes="$others" --ntasks="$others" --exclude="$head" --kill-on-bad-exit=0 \
        ray start --address "$head:$port" "${share[@]}" &
fi

# A run whose workers span nodes is refused unless they have all joined. After five minutes, go on with those that have.
timeout 300 python - "$head:$port" "$SLURM_JOB_NUM_NODES" <<'END' || true
import sys, time, ray
ray.init(sys.argv[1])
while len(ray.nodes()) < int(sys.argv[2]):
    time.sleep(1)
END

# In place of the shell, dail gets Slurm's warning and closes its records. Ray ends with the job.
exec dail sweep "$@" --address "$head:$port"
