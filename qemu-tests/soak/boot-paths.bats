#!/usr/bin/env bats
# Real firmware on the less usual paths: UEFI HTTP boot, a DHCP relay, and proxy DHCP. The three
# machines boot at the same time, as each mostly waits.

load ../../tests/helpers
load ../../tests/images
load ../../tests/rack

OVMF=(-bios /usr/share/ovmf/OVMF.fd -fw_cfg "name=opt/org.tianocore/IPv6PXESupport,string=n")

# start_vm N BRIDGE CARD-OPTIONS [QEMU-OPTION]...
start_vm() {
    on_head ip tuntap add "tap$1" mode tap
    on_head ip link set "tap$1" master "$2" up
    in_lab_background qemu-system-x86_64 -machine pc,graphics=off -cpu qemu64,+rdrand -m 1G \
        -nodefaults -display none -serial "file:$LAB/logs/n$1.console" "${@:4}" \
        -netdev "tap,id=lan,ifname=tap$1,script=no,downscript=no" \
        -device "virtio-net-pci,netdev=lan,mac=02:00:00:00:00:0$1,$3"
}

setup_file() {
    lab_up --nodes 1 --discover --image "$(tiny_image)"
    add_relayed_subnet
    add_campus_subnet
    cat >"$LAB/paths.yaml" <<'END'
version: 1
networks:
  mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}
  far: {subnet: 10.40.0.0/24, head: 10.10.0.1, gateway: 10.40.0.254, boot: true, relayed: true}
  campus: {subnet: 10.50.0.0/24, head: 10.50.0.1, boot: true, proxy_dhcp: true}
profiles: {vm: {kernel_args: [quiet, cryptomgr.notests, console=ttyS0]}}
nodes:
  n1: {profiles: vm, interfaces: {eth0: {network: mgmt, address: 10.10.1.1}}}
  n2:
    profiles: vm
    interfaces: {eth0: {network: far, address: 10.40.0.2}}
    match: {uuid: 4c4c4544-0042-3510-8056-b4c04f4e3332}
  n3: {profiles: vm, interfaces: {eth0: {network: campus, address: 10.50.0.3}}}
END
    on_head drover apply "$LAB/paths.yaml"
    on_head drover node discover n1,n3
    start_vm 1 br0 romfile= "${OVMF[@]}" -fw_cfg name=opt/org.tianocore/IPv4PXESupport,string=n
    start_vm 2 far bootindex=1 -uuid 4c4c4544-0042-3510-8056-b4c04f4e3332 -boot reboot-timeout=1000
    start_vm 3 campus romfile= "${OVMF[@]}"
}
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

comes_up() {
    LAB_DEADLINE=400 on_head drover node wait --timeout 300 "$1"
    prints "02:00:00:00:00:0${1#n}" node_field "$1" mac
    prints "$1: $1" on_head drover exec "$1" -- hostname
}

@test "a machine behind a relay is known by its UUID, and boots through the router" {
    comes_up n2
    prints uuid machine_field n2 found_by
}

@test "UEFI HTTP boot fetches iPXE without TFTP" {
    comes_up n1
    grep -qa 'URI: http://10.10.0.1:7780/boot/snponly.efi' "$LAB/logs/n1.console"
}

@test "OVMF's own PXE boots beside a site's DHCP server, and ends up at the node's own address" {
    comes_up n3
    grep -qa 'net0: 10.50.0.2[0-9][0-9]/' "$LAB/logs/n3.console"
    says 10.50.0.3/24 on_head drover exec n3 -- ip address
}
