#!/usr/bin/env bash
# A sweep on Slurm. From a shared folder, with dail's environment active:
#     sbatch cluster/deploy/slurm.sh table3 --store results
# Submitting it again resumes the sweep, and so does Slurm's own requeueing.
#SBATCH --job-name=dail
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=4G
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
mapfile -t others < <(scontrol show hostnames "$SLURM_JOB_NODELIST" | grep --invert-match --line-regexp --fixed-strings "$head")

on() {
    srun --nodes=1 --ntasks=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" --nodelist="$1" "${@:2}"
}

# A node's address as another node sees it. On Debian and Ubuntu, a node's own name means loopback to itself.
address_of() {
    local name
    name=$(scontrol show node "$1" | grep --only-matching --perl-regexp 'NodeAddr=\K\S+')
    "${@:2}" getent ahostsv4 "$name" | awk 'NR == 1 { print $1 }'
}

head_ip=$(address_of "$head" on "${others[0]:-$head}")
port=$((20000 + SLURM_JOB_ID % 10000))
share=(--num-cpus "$SLURM_CPUS_PER_TASK" --num-gpus "${SLURM_GPUS_ON_NODE:-0}" --block)

on "$head" ray start --head --node-ip-address "$head_ip" --port "$port" --include-dashboard false "${share[@]}" &
for _ in {1..60}; do
    ray health-check --address "$head_ip:$port" 2>/dev/null && break
    sleep 2
done
for node in "${others[@]}"; do
    on "$node" ray start --address "$head_ip:$port" --node-ip-address "$(address_of "$node")" "${share[@]}" &
done

# In place of the shell, dail gets Slurm's warning and closes its records. It uses the nodes as they join.
# Ray ends with the job.
exec dail sweep "$@" --address "$head_ip:$port"
