#!/usr/bin/env bats
# Each node's boot is broken in another stage. tests/cluster/discovery.bats breaks the steps before
# these: DHCP, and an image without a kernel.

load ../../tests/helpers
load ../../tests/images
load ../../tests/rack

# image_without MODULE
image_without() {
    tiny_image_copy "$BATS_FILE_TMPDIR/$1"
    find "$BATS_FILE_TMPDIR/$1" -name "$1.ko*" -delete
    depmod --basedir "$BATS_FILE_TMPDIR/$1" "$(ls "$BATS_FILE_TMPDIR/$1/lib/modules")"
}

setup_file() {
    local node
    image_without e1000
    image_without squashfs
    cat >"$BATS_FILE_TMPDIR/broken.yaml" <<'END'
version: 1
networks: {mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}}
nodes:
  n1: {image: cardless, interfaces: {eth0: {network: mgmt, address: 10.10.1.1}}}
  n2: {interfaces: {eth0: {network: mgmt, address: 10.10.1.2}}}
  n3: {image: unmountable, interfaces: {eth0: {network: mgmt, address: 10.10.1.3}}}
  n4:
    interfaces: {eth0: {network: mgmt, address: 10.10.1.4}}
    mounts: {/scratch: {type: tmpfs, source: none, options: nonsense}}
END
    lab_up --config "$BATS_FILE_TMPDIR/broken.yaml" --discover --firmware bios,bios,direct,direct \
        --nic e1000,virtio,virtio,virtio --image "$(tiny_image)" \
        --image "cardless=$BATS_FILE_TMPDIR/e1000" --image "unmountable=$BATS_FILE_TMPDIR/squashfs"
    for node in 1 2 3 4; do
        on_head drover node assign "n$node" --mac "02:d0:00:00:00:0$node"
    done
    # As a firewall would, but only for n2's link.
    on_head ip rule add to 10.10.1.2 ipproto tcp sport 7781 blackhole
    lab fault link-down n2
    lab fault power-on @all
}
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

@test "a node whose link comes up late boots all the same" {
    wait_until 300 grep -qa 'No more network devices' "$LAB/logs/n2.console"
    diagnosed n2 "step 'address'" "no DHCP request"
    lab fault link-up n2
    wait_until 300 grep -qa drivers.cpio "$LAB/logs/n2.console"
}

@test "no driver for the card" {
    wait_until 300 is_stuck n1 "stage 'network'" "no driver module for its card, PCI 8086:100e"
    wait_until 300 grep -qa 'no card has the MAC' "$LAB/logs/n1.console"
    is_stuck n1 "stage 'network'" "no driver"
    lab fault power-off n1
}

@test "an image that cannot be mounted, where a rescue shell still works" {
    wait_until 300 is_stuck n3 "stage 'image' failed" squashfs
    says "try --rescue" on_head drover node shell n3 </dev/null
    prints n3 on_head drover node shell --rescue n3 <<<hostname
    wait_until 30 says "kernel: Linux version" on_head drover node logs n3
}

@test "a mount that fails" {
    wait_until 300 is_stuck n4 "stage 'mounts' failed" /scratch
}

@test "a head that cannot be reached, until it can" {
    wait_until 300 is_stuck n2 "stage 'link' is stuck" "TCP port 7781"
    on_head ip rule del to 10.10.1.2 ipproto tcp sport 7781 blackhole
    on_head drover node wait --timeout 150 n2
}
