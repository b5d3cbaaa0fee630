#!/bin/bash
# A HealthCheckProgram for Slurm: screens this node's GPUs, and drains it for suspect hardware only.
# Usage: health-check.sh SCRIPT [ARGUMENTS], as in: health-check.sh scripts/screen.ts --device all
set -uo pipefail
deno=${DENO:-deno}

# Slurm kills a health check after 60 s. On SIGINT the script prints what it has found by then.
report=$(timeout --foreground --signal=INT --kill-after=5 50 "$deno" run --allow-all "$@" --json)
advice=$("$deno" eval '
  const { kind, summary } = (await new Response(Deno.stdin.readable).json()).advice;
  console.log("%s %s", kind, summary);
' <<<"$report" 2>/dev/null) || advice="not-tested Not tested: $1 gave no report."

echo "deno-hip: ${advice#* }"
if [[ $advice == suspect-hardware\ * ]]; then
  scontrol update NodeName="${SLURMD_NODENAME:-$(hostname -s)}" State=DRAIN \
    Reason="deno-hip: ${advice#* }"
fi
[[ $advice == healthy\ * ]]
