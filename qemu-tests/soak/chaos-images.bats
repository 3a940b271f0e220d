#!/usr/bin/env bats
# Chaos for those who serve images, under jobs that check what they read. CHAOS_SEED picks another
# run. A VM has a block server. A node of the process backend has none: its agent fetches the whole
# image and serves it to its peers, and the kernel reads it through a loop device.
# shellcheck disable=SC2016

load ../../tests/rollout
load ../../tests/faults

teardown() {
    lab_logs_if_failed
    lab_down
}

# add_noise COUNT: gives $ROOT that many files of 1 MiB, each named by its checksum.
add_noise() {
    local i
    mkdir -p "$ROOT/noise"
    for ((i = 0; i < $1; i++)); do
        head -c 1M /dev/urandom >"$ROOT/new"
        mv "$ROOT/new" "$ROOT/noise/$(md5sum <"$ROOT/new" | cut -c-32)"
    done
}

READ_NOISE='(set -- /noise/*; shift $((SLURM_JOB_ID % $#)); [ "$(md5sum <$1)" = "${1##*/}  -" ])'

fetched_bytes() { on_head cat "/sys/class/net/port$((${1#n} - 1))-0/statistics/tx_bytes"; }

has_fetched() { (($(fetched_bytes "$1") > $2)); }

# The node boots with nothing, over a slow link, and its agent dies with part of the image. So does
# another's, which may be serving it.
kill_in_transfer() {
    local port=port$((${1#n} - 1))-0
    lab fault power-off "$1" && lab fault power-on "$1" &&
        on_head tc qdisc add dev "$port" root tbf rate 16mbit burst 64k latency 50ms &&
        wait_until 120 has_fetched "$1" 1000000 &&
        lab fault agent-kill "$1,n$((RANDOM % 16 + 1))" || return
    has_fetched "$1" 8000000 || echo "$1" >>interrupted
    on_head tc qdisc del dev "$port" root
}

@test "16 nodes lose no job while the agents that fetch and serve their image are killed" {
    ROOT=$BATS_TEST_TMPDIR/root
    busybox_root
    add_noise 8
    faults_lab 16 2 --image "$ROOT"
    JOB_CHECK=$READ_NOISE EXTRA_FAULT=kill_in_transfer chaos 2000 16 1
    chaos_lost_nothing 32
    echo "# $(wc -l <interrupted) kills in the middle of a transfer" >&3
    [[ -s interrupted ]]
}

kill_block_server() {
    wait_until 120 on_head drover exec "$1" -- sh -c 'kill -KILL $(pidof drover-blockd)' && echo "$1" >>killed
}

# Half of these faults are kills of a block server, the first of them on each node in turn.
vm_havoc() {
    local node
    RANDOM=$1
    kill_block_server n1 && kill_block_server n2 || return
    until [[ -e calm ]]; do
        node=n$((RANDOM % $2 + 1))
        case $((RANDOM % 6)) in
        0 | 1 | 2) kill_block_server "$node" ;;
        3) lab fault agent-kill "$node" ;;
        4) lab fault link-down "$node" && sleep 0.$((RANDOM % 5)) && lab fault link-up "$node" ;;
        5) restart_head ;;
        esac || return
        sleep $((RANDOM % 4))
    done
}

@test "two VMs lose no job, and misread nothing, while their block servers are killed" {
    export LAB=$BATS_TEST_TMPDIR/lab
    ROOT=$BATS_TEST_TMPDIR/root
    tiny_image_copy "$ROOT"
    add_noise 24
    # The cache of n2 cannot hold the image, so its block server is always fetching.
    cat >"$BATS_TEST_TMPDIR/cluster.yaml" <<END
version: 1
networks: {mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}}
nodes:
  n1: {hardware: {cores: 2}, interfaces: {eth0: {network: mgmt, address: 10.10.1.1}}}
  n2: {hardware: {cores: 2}, interfaces: {eth0: {network: mgmt, address: 10.10.1.2}}, image_cache: 16M}
partitions: {main: {nodes: 'n[1-2]', default: true, charge: {core: 3600}}}
END
    lab_up --config "$BATS_TEST_TMPDIR/cluster.yaml" --firmware direct --image "$ROOT"
    enter_work_folder
    # With the page cache gone, each job's reads reach the block server.
    JOB_CHECK="echo 3 >/proc/sys/vm/drop_caches && $READ_NOISE" HAVOC=vm_havoc chaos 60 2 1
    chaos_lost_nothing 4
    on_head drover exec @all -- sh -c 'dmesg | grep -q "reconnected socket" &&
        ! dmesg | grep -iE "I/O error|SQUASHFS error"'
    echo "# $(wc -l <killed) kills of block servers" >&3
}
