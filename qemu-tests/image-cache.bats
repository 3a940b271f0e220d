#!/usr/bin/env bats
# An image of only busybox, a kernel with compressed modules, and random bytes. n1 keeps it whole,
# and n2 in a bounded cache.
# shellcheck disable=SC2016

load ../tests/helpers
load ../tests/images

# Debian's depmod cannot read gzip, so those modules are indexed as xz, and renamed in the index.
compress_modules() {
    local modules=("$1"/lib/modules/*) file
    find "${modules[0]}" \( -name squashfs.ko -o -name 9p.ko \) -exec xz --check=crc32 -0 {} +
    find "${modules[0]}" \( -name overlay.ko -o -name virtio_ring.ko \) -exec zstd -q --rm {} +
    find "${modules[0]}" \( -name virtio_net.ko -o -name failover.ko -o -name dummy.ko \) -exec xz -0 {} +
    depmod --basedir "$1" "${modules[0]##*/}"
    while read -r file; do
        unxz "$file" && gzip "${file%.xz}"
    done < <(find "${modules[0]}" -name virtio_net.ko.xz -o -name failover.ko.xz -o -name dummy.ko.xz)
    sed -Ei 's#/(virtio_net|failover|dummy)\.ko\.xz#/\1.ko.gz#g' "${modules[0]}"/modules.dep{,.bin}
}

setup_file() {
    export ROOT=$BATS_FILE_TMPDIR/root
    tiny_image_copy "$ROOT" dummy
    compress_modules "$ROOT"
    head -c 24M /dev/urandom >"$ROOT/noise"
    cat >"$BATS_FILE_TMPDIR/cluster.yaml" <<EOF
version: 1
networks: {mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}}
nodes:
  n1:
    interfaces: {eth0: {network: mgmt, address: 10.10.1.1}}
    modules: {load: dummy, options: {dummy: numdummies=2}}
  n2:
    interfaces: {eth0: {network: mgmt, address: 10.10.1.2}}
    image_cache: 16M
partitions: {main: {nodes: 'n[1-2]', default: true}}
EOF
    lab_up --config "$BATS_FILE_TMPDIR/cluster.yaml" --firmware direct --image "$ROOT"
}

teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

on() { on_head drover exec "$1" -- sh -c "$2" | sed "s/^$1: //"; }

n1_bytes() { on_head cat /sys/class/net/port0-0/statistics/rx_bytes; }

kib_in() { on "$1" "du -sk /proc/1/root/run/drover-agent/$2" | cut -f1; }

chunks_take_under() { (($(kib_in "$1" chunks) < $2)); }

@test "an image with only busybox and a kernel boots and runs a job" {
    prints $'n1\nn2' eval 'as_user user1 srun -N2 hostname | sort'
}

@test "modules load from gz, xz and zst, with their options" {
    on n1 'cd /sys/module && ls -d virtio_net squashfs overlay /sys/class/net/dummy1' >"$BATS_TEST_TMPDIR/found"
    prints 4 wc -l <"$BATS_TEST_TMPDIR/found"
}

@test "the block server interleaves what it keeps over the NUMA nodes" {
    says interleave on n1 'head -n 1 /proc/$(pidof drover-blockd)/numa_maps'
}

@test "a bounded cache serves more than it holds, from a peer that has it all" {
    wait_until 200 prints true node_field n1 image_complete
    wait_until 200 says 10.10.1.1 on n2 'cat /proc/1/root/run/drover-agent/volumes/*.seeds'
    before=$(n1_bytes)
    prints "$(md5sum <"$ROOT/noise")" on n2 'md5sum </noise'
    (($(kib_in n2 recent-chunks) <= 16 * 1024 && $(kib_in n2 chunks) < 1024))
    (($(n1_bytes) - before > 4 << 20))
    prints false node_field n2 image_complete
    says "stays on demand" on_head drover node show n2
}

@test "after a reimage the old version's chunks go, whole or not" {
    old=$(image_field default digest)
    head -c 1M /dev/urandom >"$ROOT/noise"
    image import default "$ROOT"
    on_head drover reimage 'n[1-2]'
    for node in n1 n2; do
        prints "$(md5sum <"$ROOT/noise")" on "$node" 'md5sum </noise'
        wait_until 120 prints "" on "$node" "find /proc/1/root/run/drover-agent/volumes -maxdepth 1 -name '*$old*'"
        wait_until 60 prints 1 on "$node" 'ls /sys/block/nbd*/pid | wc -l'
    done
    wait_until 60 chunks_take_under n1 $((14 * 1024))
}
