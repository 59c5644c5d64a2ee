#!/usr/bin/env bash
# suspend.sh [BUILD-TREE] [DRIVER] [PROGRAM...]: suspends a program on a real GPU, lets another job have the
# device, resumes it, and fails unless it ends well. The default has 16 GiB of state, and checks its own results.
set -euo pipefail

tree=$(realpath "${1:-$(dirname "$0")/../../build}")
export BULKHEAD_DRIVER=${2:-libnvidia-opencl.so.1}
program=("${@:3}")
((${#program[@]})) || program=("$tree/bench/workload" resident 16384 2000)
bulkhead=$tree/bin/bulkhead
work=$(mktemp -d)
export BULKHEAD_LEASE_DIR=$work/leases
TIMEFORMAT='  %R s'

step() { printf '\n== %s\n' "$*"; }
memory_in_use() {
  [[ $BULKHEAD_DRIVER != *nvidia* ]] || nvidia-smi --query-gpu=memory.used --format=csv,noheader
}

step "before"
memory_in_use
count=$("$bulkhead" devices --json | grep -c '"id"')
"$bulkhead" run --devices "$count" --error-exitcode 1 -- "${program[@]}" &
job=$!
trap 'kill $job 2>/dev/null || true; rm -rf "$work"' EXIT
timeout 300 sh -c "until '$bulkhead' status $job 2>&1 | grep -q 'in flight'; do sleep 0.05; done"
sleep "${RUN_FOR:-2}"

step "running"
"$bulkhead" status $job
memory_in_use

step "suspend"
time "$bulkhead" suspend $job
"$bulkhead" status $job
memory_in_use

step "another job, which must not have to wait"
time "$bulkhead" run --devices "$count" --wait 0 -- "$tree/bench/workload" resident 1 1

step "resume"
time "$bulkhead" resume $job
wait $job
step "passed"
