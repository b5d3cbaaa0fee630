#!/bin/bash
# A HealthCheckProgram for Slurm: screens this node's GPUs, and drains it for suspect hardware only.
# Usage: health-check.sh SCRIPT [ARGUMENTS], as in: health-check.sh scripts/screen.ts --device all
set -uo pipefail
deno=${DENO:-deno}

# Slurm kills a health check after 60 s. On SIGINT the script prints what it has found by then.
report=$(timeout --foreground --signal=INT --kill-after=5 50 "$deno" run --allow-all "$@" --json)
advice=$("$deno" eval '
  // --env and --library give several reports, a line each.
  const lines = (await new Response(Deno.stdin.readable).text()).trim().split("\n");
  const all = lines.map((line) => JSON.parse(line).advice);
  const { kind, summary } = all.find(({ kind }) => kind === "suspect-hardware") ??
    all.find(({ kind }) => kind !== "healthy") ?? all[0];
  console.log("%s %s", kind, summary);
' <<<"$report" 2>/dev/null) || advice="not-tested Not tested: $1 gave no report."

echo "deno-hip: ${advice#* }"
if [[ $advice == suspect-hardware\ * ]]; then
  scontrol update NodeName="${SLURMD_NODENAME:-$(hostname -s)}" State=DRAIN \
    Reason="deno-hip: ${advice#* }"
fi
[[ $advice == healthy\ * ]]
