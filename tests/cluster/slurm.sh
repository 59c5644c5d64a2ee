#!/usr/bin/env bash
# slurm.sh [BUILD-TREE]: runs examples/slurm/job.sh twice at once, and then suspends it, on a private one-node Slurm.
# That has a network namespace with nothing but loopback. Run `./dev build all` first.
# It needs root and Debian's slurmctld, slurmd, slurm-client,
# munge, iproute2 and clinfo, so it is not part of ./dev test.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
if [[ ${1-} != --inside ]]; then
  exec unshare --net --uts "$0" --inside "$(realpath "${1:-$root/build}")"
fi
hostname localhost
ip link set lo up
ip address add 192.0.2.1/32 dev lo # Slurm resolves no name while 127.0.0.1 is the only address.

work=$(mktemp -d)
chmod 755 "$work"
cd "$work"
daemons=()
trap 'kill "${daemons[@]}"; wait; rm -rf "$work"' EXIT
export PATH=$2/bin:$PATH SLURM_CONF=$work/slurm.conf
export BULKHEAD_LEASE_DIR=$work/leases POCL_DEVICES="pthread pthread"

cat >slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work
SlurmdSpoolDir=$work
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=localhost Default=YES
CONF
mungekey --keyfile=munge.key
munged --foreground --force --key-file="$work/munge.key" --socket="$work/munge.socket" \
  --pid-file="$work/munge.pid" --seed-file="$work/munge.seed" 2>munged.log &
daemons+=($!)
timeout 30 sh -c 'until [ -S munge.socket ]; do sleep 0.1; done'
slurmctld -D 2>slurmctld.log &
daemons+=($!)
slurmd -D 2>slurmd.log &
daemons+=($!)
timeout 60 sh -c 'until sinfo --noheader 2>&1 | grep -qw idle; do sleep 0.5; done' || { tail ./*.log; exit 1; }

# Four tasks and two devices. Each task must see one device, and have it to itself.
cat >task <<'TASK'
#!/bin/sh
set -e
mkdir "$BULKHEAD_JOB_DEVICES"
echo "job $SLURM_JOB_ID task $SLURM_PROCID sees $(clinfo --list | grep -c Device) device: $BULKHEAD_JOB_DEVICES"
sleep 3
rmdir "$BULKHEAD_JOB_DEVICES"
TASK
chmod +x task
timeout 120 sbatch --wait "$root/examples/slurm/job.sh" ./task &
first=$!
status=0
timeout 120 sbatch --wait "$root/examples/slurm/job.sh" ./task || status=1
wait $first || status=1
cat slurm-*.out
[[ $status == 0 && $(cat slurm-*.out | grep -c 'sees 1 device') == 4 ]]
grep -q 'waiting for' slurm-*.out

# A job that has both devices is suspended, another has them meanwhile, and the first ends with right answers.
await() { timeout 60 sh -c "until $1; do sleep 0.2; done"; }
long=$(sbatch --parsable "$root/examples/slurm/job.sh" "$2/bench/workload" resident 64 3000)
await "bulkhead status | grep -c ': live' | grep -qx 2"
scontrol suspend "$long"
await "bulkhead devices | grep -c ' free ' | grep -qx 2"
timeout 120 sbatch --wait "$root/examples/slurm/job.sh" ./task
scontrol resume "$long"
await "scontrol show job $long | grep -q JobState=COMPLETED"
cat "slurm-$long.out"
echo "$(sinfo --version): passed"
