# What a cluster of two nodes must do after a real PXE boot, whatever the firmware.

# shellcheck source=../tests/helpers.bash
source "$BATS_TEST_DIRNAME/../tests/helpers.bash"

on_both() { as_user user1 srun -N2 "$@"; }

# booted_through bios|uefi: iPXE fetched each kernel, under that firmware and with its own card.
booted_through() {
    local node
    for node in n1 n2; do
        grep -qa 'http://.*/vmlinuz' "$LAB/logs/$node.console"
    done
    # shellcheck disable=SC2016 # for the node's shell
    prints "$1 e1000"$'\n'"$1 virtio_net" sorted on_both sh -c '
        test -d /sys/firmware/efi && firmware=uefi || firmware=bios
        echo "$firmware $(basename "$(readlink /sys/class/net/eth0/device/driver)")"'
}

sorted() { "$@" | sort; }

jobs_run_as_their_user_in_the_image() {
    local uid
    uid=$(as_user user1 id -u)
    prints $'n1\nn2' sorted on_both hostname
    prints "$uid"$'\n'"$uid" on_both id -u
    prints "$(on_head drover node list --json | jq -r '.[].boot_id' | sort -u)" \
        sorted on_both cat /proc/sys/kernel/random/boot_id
    # Only the image has this kernel, and only the head has droverd's state.
    # shellcheck disable=SC2016 # for the node's shell
    on_both sh -c 'test -f "/boot/vmlinuz-$(uname -r)" && test ! -e "$1/cluster.yaml"' - "$LAB"
}

jobs_make_user_namespaces() { prints $'0\n0' on_both unshare -Ur id -u; }

jobs_have_modules_loaded_for_them() {
    on_both sh -ec 'test ! -e /sys/module/dummy
        unshare -Urn ip link add d0 type dummy
        test -e /sys/module/dummy'
}
