#!/usr/bin/env bats
# `reimage` changes the networks of a running node, which boots from a port of a bond.

load ../../tests/helpers
load ../../tests/images

site() {
    cat <<END
version: 1
networks:
  mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}
  storage: {subnet: 10.20.0.0/16, vlan: 20, mtu: 9000}
nodes:
  n1:
    interfaces:
      eth0: {}
      eth1: {}
      bond0: {bond: [eth1, eth0], network: mgmt, address: 10.10.1.1}
      eth2: {network: storage, address: 10.20.1.1}
partitions:
  main: {nodes: n1, default: true}
END
}

setup_file() {
    site >"$BATS_FILE_TMPDIR/site.yaml"
    lab_up --config "$BATS_FILE_TMPDIR/site.yaml" --firmware direct \
        --image "$(tiny_image bonding 8021q)"
}
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

# apply_edited SED_SCRIPT: applies the lab's first configuration, with those changes.
apply_edited() {
    sed "$1" "$LAB/cluster.yaml" >"$LAB/edited.yaml"
    on_head drover apply "$LAB/edited.yaml"
}

links() {
    on_head drover exec n1 -- sh -c 'ip -o -4 address; ip route; cat /sys/class/net/eth2/mtu' |
        awk '$4 == "inet" && $3 != "lo" { print $3, $5 } $3 == "via" { print $2 } NF == 2 { print $2 }' |
        sort | xargs
}

@test "a node that boots from a port of a bond moves its address to the bond" {
    prints '9000 bond0 10.10.1.1/16 eth2.20 10.20.1.1/16' links
    lab fault link-down n1 --card eth1
    prints n1 as_user user1 srun hostname
    lab fault link-up n1 --card eth1
}

@test "a VLAN, an MTU and the boot address change without a reboot" {
    local boot_id
    boot_id=$(node_field n1 boot_id)
    apply_edited 's/vlan: 20/vlan: 21/; s/mtu: 9000/mtu: 1500/; s/10\.10\.1\.1/10.10.1.9/'
    prints true node_field n1 stale
    on_head drover reimage --yes n1
    prints '1500 bond0 10.10.1.9/16 eth2.21 10.20.1.1/16' links
    prints "$boot_id" node_field n1 boot_id
    prints false node_field n1 stale
    prints n1 as_user user1 srun hostname
}

@test "a node that loses the head by a change goes back to what it had" {
    local boot_id before
    boot_id=$(node_field n1 boot_id) before=$(links)
    apply_edited 's|vlan: 20|routes: {10.10.0.1/32: 10.20.0.254}|'
    LAB_DEADLINE=400 run -1 on_head drover reimage --yes n1
    [[ $output == *"lost the head"* ]]
    wait_until 120 prints "$before" links
    prints "$boot_id" node_field n1 boot_id
    prints true node_field n1 stale
}

reason_has() { [[ $(node_field n1 reason) == *"$1"* ]]; }

@test "a node that loses the head while it boots says so, and goes on when an apply mends it" {
    apply_edited 's|vlan: 20|routes: {10.10.0.1/32: 10.20.0.254}|'
    lab fault power-off n1
    lab fault power-on n1
    wait_until 300 reason_has "lost the head"
    on_head drover apply "$LAB/cluster.yaml"
    LAB_DEADLINE=300 on_head drover node wait --timeout 240 n1
    prints '9000 bond0 10.10.1.1/16 eth2.20 10.20.1.1/16' links
}
