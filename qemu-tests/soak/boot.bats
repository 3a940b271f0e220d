#!/usr/bin/env bats
# The ways of booting that a lab does not take by itself: NFS, and firmware that is not iPXE.

load ../../tests/helpers

setup_file() { lab_up --nodes 1 --firmware direct; }
teardown_file() { lab_down; }

teardown() {
    lab_logs_if_failed
    [[ -z ${helper:-} ]] || { kill "$helper" && wait "$helper"; } || true
}

in_background() {
    drover lab exec --dir "$LAB" -- "$@" 3>&- &
    helper=$!
}

has_rebooted_since() { [[ $(node_field n1 boot_id) != "$1" ]]; }

# chain_load FILE QEMU-OPTION...: a machine with n1's MAC gets iPXE by TFTP, boots and enrols.
chain_load() {
    local before bridge console=$LAB/logs/n2.console
    before=$(node_field n1 boot_id)
    bridge=$(on_head ip -j link show type bridge | jq -r '.[0].ifname')
    lab fault power-off n1
    on_head ip link show other &>/dev/null || on_head ip tuntap add other mode tap
    on_head ip link set other master "$bridge" up
    in_background qemu-system-x86_64 -machine pc,graphics=off -cpu qemu64,+rdrand -m 1G \
        -nodefaults -display none -serial "file:$console" "${@:2}" \
        -netdev tap,id=lan,ifname=other,script=no,downscript=no \
        -device "virtio-net-pci,netdev=lan,mac=$(node_field n1 mac),romfile="
    wait_until 400 has_rebooted_since "$before"
    grep -qa "$1" "$console"
    grep -qa '1af41000/drivers.cpio' "$console"
}

@test "NFS is mounted by the image's helper" {
    cat >"$LAB/ganesha.conf" <<'EOF'
NFS_CORE_PARAM { Protocols = 4; Enable_NLM = false; Enable_RQUOTA = false; Enable_UDP = false; }
NFSv4 { Graceless = true; RecoveryRoot = /run/ganesha; }
EXPORT { Export_Id = 1; Path = /data; Pseudo = /data; Access_Type = RW; Squash = None;
         FSAL { Name = MEM; } }
EOF
    in_background ganesha.nfsd -F -f "$LAB/ganesha.conf" -L "$LAB/logs/ganesha.log" \
        -p "$LAB/ganesha.pid"
    sed 's|^    mounts:$|&\n      /data: {type: nfs4, source: "10.10.0.1:/data", options: nosuid}|' \
        "$LAB/cluster.yaml" >"$LAB/nfs.yaml"
    on_head drover apply "$LAB/nfs.yaml"
    lab fault power-off n1
    lab fault power-on n1
    wait_until 400 prints false node_field n1 stale
    on_head drover node wait --timeout 170 n1
    on_head drover exec n1 -- mkdir /data/made
    [[ $(as_user user1 srun findmnt -no FSTYPE,OPTIONS /data) == nfs4*nosuid* ]]
    prints made as_user user1 srun ls /data
}

@test "OVMF's own PXE client chain-loads iPXE" {
    chain_load snponly.efi -bios /usr/share/ovmf/OVMF.fd
}

@test "a BIOS PXE stack chain-loads iPXE" {
    chain_load undionly.kpxe -kernel /usr/lib/ipxe/ipxe.lkrn \
        -append 'dhcp && chain tftp://10.10.0.1/undionly.kpxe'
}
