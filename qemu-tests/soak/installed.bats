#!/usr/bin/env bats
# Drover as users get it: from `make install` and from the packages, with the checkout gone.

bats_require_minimum_version 1.5.0

REPOSITORY=$(realpath "$BATS_TEST_DIRNAME/../..")
WORK=$BATS_FILE_TMPDIR
ROOT=$WORK/root
SYSTEM_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# A Debian with nothing but apt, and this machine's sources.
make_clean_root() {
    local sources
    mapfile -t sources < <(grep -rlE 'debian' /etc/apt/sources.list /etc/apt/sources.list.d 2>/dev/null |
        xargs grep -lE '(^|[ /])main( |$)')
    apt-config dump | grep -E '^Acquire::(http|https|Check|Retries)' >"$WORK/apt.conf" || true
    mmdebstrap --quiet --variant=apt --include=ca-certificates --aptopt="$WORK/apt.conf" \
        --dpkgopt=force-unsafe-io --skip=cleanup/apt/lists \
        "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$ROOT" "${sources[@]}"
    cp /etc/hosts "$ROOT/etc"
}

# in_root [UNSHARE_OPTION]... -- SCRIPT: all that it starts ends with it. The image cache is shared.
in_root() {
    mkdir -p "$ROOT/var/cache/drover" /var/cache/drover
    # shellcheck disable=SC2016 # for the inner shell
    timeout -k 5 900 unshare --mount --pid --fork --kill-child "${@:1:$#-2}" bash -ec '
        mount --bind "$1" "$1"
        mount -t proc proc "$1/proc"
        mount -t sysfs sysfs "$1/sys"
        mount --rbind /dev "$1/dev"
        mount --bind /var/cache/drover "$1/var/cache/drover"
        exec chroot "$1" env -i -C /root PATH="$2" DEBIAN_FRONTEND=noninteractive bash -exc "$3"' \
        - "$ROOT" "$SYSTEM_PATH" "${!#}"
}

setup_file() {
    git clone --quiet "file://$REPOSITORY" "$WORK/checkout"
    env -u MAKEFLAGS make -C "$WORK/checkout" install deb PREFIX="$WORK/prefix"
    make_clean_root
    cp "$WORK"/checkout/build/deb/*.deb "$ROOT/root"
    rm -rf "$WORK/checkout"
    # The install is a test below; this only fetches, for a test that has no route out.
    in_root -- 'apt-get install -y -qq --download-only --no-install-recommends ./*.deb'
    echo 'APT::Install-Recommends "false";' >"$ROOT/etc/apt/apt.conf.d/lean"
}

@test "after make install, a lab runs a job on two VMs" {
    cd "$BATS_TEST_TMPDIR"
    run -0 --separate-stderr env PATH="$WORK/prefix/bin:$SYSTEM_PATH" drover lab run -- srun -N2 hostname
    [[ $(sort <<<"$output" | xargs) == "n1 n2" ]]
    systemd-analyze verify --man=no "$WORK"/prefix/lib/systemd/system/*.service
}

@test "the page 'Your first real cluster' works word for word, up to its first job" {
    local script
    # The page leaves the switch and the power button to its reader. A chroot has no systemd, so the
    # unit's own command is started for it.
    script=$(
        cat <<'END'
apt-get install -y -qq iproute2 qemu-system-x86 ipxe-qemu
ip link set lo up
ip link add switch up type bridge
ip link add eth1 type veth peer name uplink
ip tuntap add cable mode tap
ip link set uplink master switch up
ip link set cable master switch up
systemctl() {
    [[ $* == "enable --now droverd" ]]
    $(sed -n 's/^ExecStart=//p' /usr/lib/systemd/system/droverd.service) 2>droverd.log &
    timeout 30 sh -c 'until drover status; do sleep 0.1; done'
}
power_on() {
    qemu-system-x86_64 -accel tcg,thread=single -m 1G -display none -serial file:console.log -boot n \
        -netdev tap,id=cable,ifname=cable,script=no,downscript=no -device e1000,netdev=cable &
}
END
        awk '/^```/ { inside = $0 == "```sh"; next } inside; /^Now power on/ { print "power_on" }' \
            "$REPOSITORY/docs/first-cluster.md"
    )
    run -0 in_root --net -- "$script"
    grep -qx n1 <<<"$output"
}

@test "from the packages in a clean chroot, a lab runs a job on two VMs" {
    in_root -- 'apt-get install -y -qq ./*.deb'
    run -0 --separate-stderr in_root -- 'drover lab run -- srun -N2 hostname'
    [[ $(sort <<<"$output" | xargs) == "n1 n2" ]]
}

@test "without drover-slurm, nothing has a name of Slurm's, and removal keeps the state" {
    in_root -- 'apt-get remove -y -qq drover-slurm; drover --version; [[ ! -e /usr/bin/sbatch ]]
        apt-get purge -y -qq drover drover-lab; [[ ! -e /usr/lib/drover && -s /var/lib/drover/drover.db ]]'
}
