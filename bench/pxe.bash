# One VM that boots by PXE: through Drover, or from a plain dnsmasq and web server.
#
#   source "$(dirname "$0")/pxe.bash"
#   classic_seconds      # all in one, in a lab of its own
#
# The other functions work in the folder $work, where `pxe_lab_up` starts a lab.

# shellcheck source=tests/images.bash
source "$(dirname "${BASH_SOURCE[0]}")/../tests/images.bash"

work=${work:-}
head_address=10.10.0.1
virtio_card=01:1a:f4:10:00
classic_sign='the classic boot is done'

pxe_lab() { drover lab --dir "$work/lab" "$@"; }

median() { printf '%s\n' "$@" | sort -n | sed -n "$((($# + 1) / 2))p"; }

# since TIME: the seconds since that $EPOCHREALTIME.
since() { awk "BEGIN { printf \"%.2f\n\", $EPOCHREALTIME - $1 }"; }

# at_most LABEL VALUE LIMIT [UNIT]: prints the row, and fails if it is missed.
at_most() {
    awk -v label="$1" -v limit="$3" -v unit="${4:-}" "BEGIN { value = $2"'
        printf "%s: %.3g%s (at most %s%s)%s\n", label, value, unit, limit, unit,
            (value > limit ? " MISSED" : "")
        exit value > limit }'
}

# at_least LABEL VALUE LIMIT [UNIT]
at_least() {
    awk -v label="$1" -v limit="$3" -v unit="${4:-}" "BEGIN { value = $2"'
        printf "%s: %.3g%s (at least %s%s)%s\n", label, value, unit, limit, unit,
            (value < limit ? " MISSED" : "")
        exit value < limit }'
}

# Prints the path of the root file system that both sides boot: the default image with systemd and sshd.
common_squashfs() { default_squashfs --package systemd-sysv --package openssh-server; }

# Leaves n1 off. The classic boot needs the 2 GiB.
pxe_lab_up() {
    local squashfs
    squashfs=$(common_squashfs) &&
        pxe_lab up --nodes 1 --memory 2G --firmware bios --nic virtio --image "$squashfs" >&2 &&
        pxe_lab fault power-off n1 >/dev/null
}

node_mac() { pxe_lab exec -- drover node list --json "$1" | jq -r '.[0].mac'; }

# node_script NODE: returns once the head has built the node's files.
node_script() {
    pxe_lab exec -- curl -sSf --noproxy '*' \
        "http://$head_address:7780/boot/script?mac=$(node_mac "$1")&card=$virtio_card"
}

# follow FILE: opens descriptor 3 on what is written to it from now on. `await` reads that.
follow() {
    [[ -z ${follower:-} ]] || kill "$follower" 2>/dev/null || true
    followed=$1
    exec 3< <(exec timeout 600 tail --pid=$BASHPID -c "+$(($(stat -c %s "$1") + 1))" -f "$1" 2>/dev/null)
    follower=$!
}

# await TEXT: prints the next line that has it.
await() {
    local line
    while IFS= read -r line <&3; do
        [[ $line != *"$1"* ]] || {
            echo "${line%$'\r'}"
            return
        }
    done
    echo "$followed never said '$1'; it ends with:" >&2
    tail "$followed" >&2
    return 1
}

# power_on NODE: follows its console, and sets powered_at.
power_on() {
    follow "$work/lab/logs/$1.console"
    powered_at=$EPOCHREALTIME
    pxe_lab fault power-on "$1" >/dev/null
}

# boot_to_ready NODE: leaves it on, and sets ready_seconds.
boot_to_ready() {
    node_script "$1" >/dev/null && power_on "$1" && await "$1 is ready" >/dev/null &&
        pxe_lab exec -- drover node wait "$1" >/dev/null || return
    # shellcheck disable=SC2034 # for the caller
    ready_seconds=$(since "$powered_at")
}

# make_plain NAME INITRD: prepares to boot n1's kernel and arguments with that archive.
make_plain() {
    local folder=$work/$1 kernel_url arguments

    mkdir "$folder"
    ln -s "$2" "$folder/initrd"
    read -r _ kernel_url arguments < <(node_script n1 | grep '^kernel ')
    pxe_lab exec -- curl -sSf --noproxy '*' "$kernel_url" >"$folder/vmlinuz"
    printf '#!ipxe\nkernel vmlinuz %s\ninitrd initrd\nboot\n' \
        "$(tr ' ' '\n' <<<"$arguments" | grep -Ev '^(initrd=|drover\.)' | xargs)" >"$folder/script"
    cat >"$folder/dnsmasq.conf" <<EOF
port=0
leasefile-ro
no-ping
dhcp-range=10.10.0.0,static,255.255.0.0
dhcp-host=$(node_mac n1),10.10.1.1
dhcp-boot=http://$head_address:8080/script
dhcp-option=encap:175,176,1b
dhcp-range=fd77::,ra-only
ra-param=*,0,0
EOF
}

# boot_plain NAME TEXT [COMMAND...]: sets plain_seconds to the time from power-on until the console
# says TEXT. COMMAND runs before the power goes off.
boot_plain() {
    local folder=$work/$1 servers=()

    pxe_lab fault head-kill >/dev/null
    drover lab --dir "$work/lab" exec -- dnsmasq -d -C "$folder/dnsmasq.conf" &>>"$folder/log" &
    servers+=($!)
    drover lab --dir "$work/lab" exec -- busybox httpd -f -p 8080 -h "$folder" &>>"$folder/log" &
    servers+=($!)
    power_on n1 && await "$2" >/dev/null || return
    plain_seconds=$(since "$powered_at")
    "${@:3}" || return
    pxe_lab fault power-off n1 >/dev/null
    kill "${servers[@]}"
    wait "${servers[@]}" || true
    pxe_lab fault head-start >/dev/null
}

# fill_classic SQUASHFS SIGN FOLDER: the whole root as a cpio.gz. Its "job" is a unit that prints SIGN
# once the network and sshd are up, so no scheduler's time counts against it.
fill_classic() {
    local extra=$3/extra units=$3/extra/etc/systemd/system

    mkdir -p "$3/root" "$extra"/etc/{ssh,systemd/network} "$units/multi-user.target.wants"
    ln -s /lib/systemd/systemd "$extra/init"
    od -An -tx1 -N16 /dev/urandom | tr -d " " >"$extra/etc/machine-id"
    ssh-keygen -q -t ed25519 -N '' -f "$extra/etc/ssh/ssh_host_ed25519_key" || return
    printf '[Match]\nType=ether\n[Network]\nAddress=10.10.1.1/16\nLinkLocalAddressing=no\n' \
        >"$extra/etc/systemd/network/boot.network"
    cat >"$units/first-job.service" <<EOF
[Unit]
Wants=ssh.service systemd-networkd.service
After=ssh.service systemd-networkd.service
[Service]
ExecStart=/bin/sh -c 'echo $2; sleep 5; echo memory \$\$(grep -E "^Mem(Total|Available)" /proc/meminfo)'
StandardOutput=file:/dev/ttyS0
EOF
    ln -s ../first-job.service "$units/multi-user.target.wants"
    ln -s /dev/null "$units/serial-getty@ttyS0.service"
    # shellcheck disable=SC2016 # for the inner shell
    unshare --mount bash -o pipefail -ec 'mount -o loop,ro "$1" "$2/root"
        for folder in root extra; do
            (cd "$2/$folder" && find . | cpio --quiet -o -H newc) | gzip
        done >"$2/initrd"' - "$1" "$3"
}

make_classic() {
    local squashfs folder
    squashfs=$(common_squashfs) &&
        folder=$(cached classic "$(stat -c %Y "$squashfs")" fill_classic "$squashfs" "$classic_sign") &&
        make_plain classic "$folder/initrd"
}

# used_mib TEXT: from the lines MemTotal and MemAvailable of /proc/meminfo.
used_mib() {
    [[ $1 =~ MemTotal:\ +([0-9]+).*MemAvailable:\ +([0-9]+) ]] &&
        echo $(((BASH_REMATCH[1] - BASH_REMATCH[2]) / 1024))
}

classic_alone() {
    work=$(mktemp -d)
    trap 'pxe_lab down >/dev/null; rm -rf "$work"' EXIT
    pxe_lab_up && make_classic && boot_plain classic "$classic_sign" && echo "$plain_seconds"
}

# Prints the seconds of one classic boot, from power-on to a job's first output.
# shellcheck disable=SC2016 # for the inner shell
classic_seconds() { bash -c 'source "$1" && classic_alone' - "${BASH_SOURCE[0]}"; }
