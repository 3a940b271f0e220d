# Debian's NVIDIA driver, built by DKMS, on a VM that should have such a card and has none.

load ../../tests/jobs
load ../../tests/images

export LAB_DEADLINE=900

# trim IMAGE FOLDER: without the tools that built the driver, and what only other devices need.
trim() {
    local release keep
    cp -al "${1:?}/." "${2:?}"
    release=$(ls "$2/lib/modules")
    keep=$(modprobe --dirname "$2" --set-version "$release" --config /dev/null --show-depends --all \
        nbd loop squashfs overlay virtio_pci virtio_net 9p 9pnet_virtio nvidia-current nouveau |
        awk '$1 == "insmod" { sub(/.*\//, "/", $2); print $2 }')
    find "$2/lib/modules/" -name '*.ko' | grep -vF "$keep" | xargs rm
    rm "$2/lib/modules/$release"/modules.{dep,alias,symbols}*
    depmod --basedir "$2" "$release"
    rm -rf "${2:?}"/usr/{share,lib/udev,lib/firmware,lib/systemd} "$2"/usr/bin/{*-linux-gnu-*,perl*} \
        "$2"/usr/lib/*/{perl*,gconv,*.a,lib*san.so*,libperl*,libisl*,libapt*} "${2:?}"/var/lib/dpkg
}

# The lab would give a VM that expects a GPU a virtio one, so it is told only once it is up.
setup_file() {
    built=$("$BATS_TEST_DIRNAME/nvidia-image")
    lab_up --nodes 1 --cores 1 --firmware direct --image "$(cached nvidia-small "" trim "$built")"
    sed 's/{cores: 1,/& gpus: 1,/' "$LAB/cluster.yaml" >"$BATS_FILE_TMPDIR/gpu.yaml"
    on_head drover apply "$BATS_FILE_TMPDIR/gpu.yaml"
}
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

as_root() { on_head drover exec n1 -- sh -ec "$1"; }

reason_has() { says "$1" node_field n1 reason; }

# It waits for the checks, so it does not compete with the VM as polling would.
checked() { says "$1" on_head drover node check n1; }

@test "the node's reason is the driver's own refusal" {
    wait_until 240 checked "NVRM: No NVIDIA GPU found"
    node_is n1 unhealthy
    reason_has "0 GPUs, expected 1: cannot load the module nvidia_current: No such device"
    as_root 'test ! -e /sys/module/nouveau'
}

@test "it is the same through Debian's install rules" {
    as_root 'ln -s /etc/nvidia/nvidia-modprobe.conf /etc/modprobe.d/nvidia.conf'
    run -1 on_head drover node check --release n1
    reason_has "modprobe: ERROR: could not insert 'nvidia_current': No such device"
    reason_has "NVRM: No NVIDIA GPU found"
}

@test "a driver that the image blacklists is not loaded" {
    as_root 'echo blacklist nvidia >/etc/modprobe.d/site.conf'
    run -1 on_head drover node check --release n1
    reason_has "the module nvidia is blacklisted"
}

@test "the image's own NVML loads, has every call that is used, and misses its driver" {
    run -0 as_root 'chroot /proc/1/root /bin/drover-nvml read /run/drover-agent/root 0000:00:04.0'
    [[ $output == *"Driver Not Loaded"* ]]
}
