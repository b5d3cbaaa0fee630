#!/bin/bash
#SBATCH --job-name=deno-hip
#SBATCH --exclusive
#SBATCH --no-kill

set -euo pipefail

usage() {
  cat >&2 <<'END'
Runs a deno-hip script on each node of a Slurm job, keeps one report per node, and merges them.

Usage: sbatch [SBATCH OPTIONS] each-node.sbatch SCRIPT [ARGUMENTS]
       sbatch [SBATCH OPTIONS] each-node.sbatch deno-hip.js SUBCOMMAND [ARGUMENTS]

SCRIPT is a path or a URL. It gets --json, and --device all unless ARGUMENTS name a device.

  DENO_HIP_REPORTS       Where to make this job's folder (default: reports)
  DENO_HIP_NODE_SECONDS  How long a node may take (default: 1800)
  DENO_HIP_MERGE         report.ts or the bundle (default: the bundle, or report.ts beside SCRIPT)
  DENO                   The deno program (default: deno)
END
  exit 2
}

refuse() {
  echo "each-node: $1" >&2
  exit 2
}

[[ $# -gt 0 && $1 != -* && -n ${SLURM_JOB_NODELIST:-} ]] || usage
deno=("${DENO:-deno}" run --allow-all)
seconds=${DENO_HIP_NODE_SECONDS:-1800}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || refuse "DENO_HIP_NODE_SECONDS must be a positive whole number"

script=("$@" --json)
has_device=false
for argument; do
  if [[ $argument == --device || $argument == --device=* ]]; then has_device=true; fi
done
$has_device || script+=(--device all)

# Slurm runs a copy of this file, so the merger has to be found from SCRIPT.
if [[ $1 == *.js ]]; then merger=$1; else merger=$(dirname -- "$1")/report.ts; fi
merge=("${DENO_HIP_MERGE:-$merger}")
if [[ ${merge[0]} == *.js ]]; then merge+=(report); fi
[[ $("${deno[@]}" "${merge[@]}" --help) == *--expect* ]] ||
  refuse "cannot run ${merge[*]}; set DENO_HIP_MERGE to report.ts or to the bundle"

# Job ids repeat after a requeue or a reset, so only a new folder is sure to hold no old report.
mkdir -p -- "${DENO_HIP_REPORTS:=reports}"
folder=$DENO_HIP_REPORTS/job-$SLURM_JOB_ID
attempt=1
while [[ -e $folder ]]; do folder=$DENO_HIP_REPORTS/job-$SLURM_JOB_ID.$((++attempt)); done
mkdir -- "$folder"
echo "$SLURM_JOB_NODELIST" >"$folder/expected-hosts.txt"
echo "Reports are in $folder"

# A step inherits no GPUs that the job holds only by being exclusive, and it would take a request
# such as --gpus=N, which is for the whole job, as its own. So each asks for what its node holds.
declare -A gpus
while read -r nodes held; do
  for host in $(scontrol show hostnames "$nodes"); do
    gpus[$host]=$(sed 's/([^)]*)//g' <<<"$held" | tr , '\n' | sed -n '/^gpu:/p' | paste -sd,)
  done
done < <(scontrol --details show job "$SLURM_JOB_ID" | sed -En 's/^ +Nodes=(\S+) .* GRES=(\S+).*/\1 \2/p')
unset SLURM_GPUS SLURM_GPUS_PER_{NODE,SOCKET,TASK} SLURM_TRES_PER_TASK SLURM_NTASKS_PER_{GPU,TRES} \
  SLURM_{GPU,TRES}_BIND

# Each node has a step of its own, because one node that cannot launch aborts a shared step.
# Its output comes back through srun, so a node's broken or lagging mount cannot lose the report.
run_node() {
  local host=$1 status=0 problem
  local partial=$folder/$host.json.partial
  # SIGINT lets the script print what it has. The outer limit is for a node that no longer answers,
  # or a process that is stuck in the driver and cannot be killed.
  timeout --kill-after=10 $((seconds + 30)) \
    srun --nodes=1 --ntasks=1 --nodelist="$host" --export=ALL ${gpus[$host]:+"--gres=${gpus[$host]}"} \
    timeout --foreground --signal=INT --kill-after=10 "$seconds" "${deno[@]}" "${script[@]}" \
    </dev/null >"$partial" 2>"$folder/$host.log" || status=$?

  # A report explains exit codes 0, 1 and 3. Any other must count, even after a report that passed.
  if [[ ! -s $partial || $status != [013] ]]; then
    problem="exit code $status"
    if [[ $status == 124 ]]; then problem="stopped after $seconds s"; fi
    printf '\n{"schema":1,"environment":{"host":"%s","devices":[]},"cases":[],%s,"error":"%s"}\n' \
      "$host" '"summary":{"pass":0,"fail":0,"skip":0,"crash":0,"timeout":0}' \
      "$problem; see $host.log" >>"$partial"
  fi
  mv -- "$partial" "$folder/$host.json"
}

for host in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
  run_node "$host" &
done
wait

"${deno[@]}" "${merge[@]}" --html="$folder/report.html" -- "$folder" | tee -- "$folder/report.txt"
