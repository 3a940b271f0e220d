#!/usr/bin/env bats
# Images that are large or slow to make, and imports that are interrupted.

load ../../tests/helpers
load ../../tests/images

export LAB_DEADLINE=1200

setup_file() { lab_up --backend process --nodes 1; }
teardown_file() { lab_down; }
setup() { cd "$BATS_TEST_TMPDIR" || return; }

teardown() {
    lab_logs_if_failed
    [[ $LAB != "$BATS_TEST_TMPDIR"/* ]] || lab_down
}

is_arriving() { compgen -G "$LAB/state/images/incoming/*"; }

@test "a file over 4 GiB is kept" {
    mkdir root
    truncate --size=5G root/large
    echo end >>root/large
    tar -C root --sparse -cf root.tar .
    image import large "$PWD/root"
    says "large@1 is unchanged" image import large "$PWD/root.tar"
    image export large "$PWD/large.squashfs"
    rdsquashfs --cat large large.squashfs | cmp - root/large
}

@test "a kill of the command or of the head in mid-import leaves the store as it was" {
    mkdir root
    head -c 1G /dev/urandom >root/noise
    tar -C root -cf - . | tar2sqfs --quiet --compressor=lz4 noise.squashfs
    before=$(stored_files)

    on_head bash -c "drover image import noise $PWD/noise.squashfs &
        until compgen -G '$LAB/state/images/incoming/*'; do kill -0 \$! || exit; done
        kill -KILL \$!"
    wait_until 60 grep "cannot import image noise: the image was cut off" "$LAB/logs/droverd.log"
    prints "$before" stored_files

    image import noise "$PWD/noise.squashfs" &>said &
    importer=$!
    wait_until 60 is_arriving
    lab fault head-kill
    wait "$importer" && false
    grep "droverd went away" said
    lab fault head-start
    prints "$before" stored_files
    says "there is no image noise" image show noise
}

@test "a full disk gives a clear error, on the head's side and on the command's" {
    mkdir root state small
    head -c 32M /dev/urandom >root/noise
    tar -C root -cf root.tar .
    export DROVER_SOCKET=$PWD/socket
    # shellcheck disable=SC2016
    run -0 unshare --mount --net --pid --fork --mount-proc --kill-child timeout 120 bash -ec '
        mount -t tmpfs -o size=16M state state
        mount -t tmpfs -o size=8M small small
        droverd --state-dir state 2>log &
        until drover image list &>/dev/null; do sleep 0.1; done
        drover image import noise root || true
        TMPDIR=small drover image import noise root || true
        TMPDIR=small drover image import noise root.tar || true
        echo "left: $(find state/images small -type f) $(drover image list --json)"'
    [[ $output == *"cannot write to $PWD/state/images: No space left"* ]]
    [[ $output == *"cannot write the squashfs: No space left"* ]]
    [[ $output == *"cannot unpack it in small: No space left"* ]]
    [[ ${lines[-1]} == "left:  []" ]]
}

@test "an image is pulled from a registry" {
    umoci init --layout oci
    umoci new --image oci:v1
    umoci insert --image oci:v1 /bin/busybox /bin/sh
    umoci insert --image oci:v1 /etc/os-release /etc/os-release
    umoci insert --image oci:v1 /etc/debian_version /etc/gone
    umoci insert --image oci:v1 --whiteout /etc/gone
    image import pulled "oci:$PWD/oci"
    printf '%s\n' 'version: 0.1' "storage: {filesystem: {rootdirectory: $PWD/registry}}" \
        'http: {addr: "127.0.0.1:5000"}' >registry.yaml
    run -0 on_head bash -ec "cd $PWD
        docker-registry serve registry.yaml &>registry.log &
        trap 'kill \$!' EXIT
        until skopeo copy --dest-tls-verify=false oci:oci:v1 docker://127.0.0.1:5000/os:v1; do
            kill -0 \$! && sleep 0.1
        done
        drover image import pulled docker://127.0.0.1:5000/os:v1"
    [[ $output == *"pulled@1 is unchanged"* ]]
    umoci unpack --image oci:v1 expected
    diff <(describe expected/rootfs) <(describe_image pulled)
}

@test "a build ignores a source that does not answer" {
    mkdir -p lists/partial
    echo 'deb http://127.0.0.1:9/third-party stable main' >sources.list
    [[ ! -e /etc/apt/sources.list ]] || cat /etc/apt/sources.list >>sources.list
    printf 'Dir::Etc::sourcelist "%s";\nDir::State::Lists "%s";\n' \
        "$PWD/sources.list" "$PWD/lists" >apt.conf
    drover image build --cache-only
    APT_CONFIG=$PWD/apt.conf drover image build --cache-only --refresh --package hello

    image build debian --package hello
    says "Hello, world!" image edit debian -- hello
}

@test "one more package moves at most 2% of the image to a node, and the same again nothing" {
    LAB=$PWD/lab
    lab_up --backend process --nodes 1 --image "$(default_squashfs)"
    apt-get download tree
    image edit default --bind "$PWD:/mnt" -- sh -c 'dpkg --install /mnt/tree_*.deb'
    says "+ /usr/bin/tree" image diff default@1 default
    size=$(image_field default size_bytes)

    moved=$(moved_by on_head drover reimage n1)
    echo "# one package moved $moved bytes of $size" >&3
    says "tree v" on_head drover exec n1 -- tree --version
    ((moved * 50 <= size))

    image export default "$PWD/again"
    image import again "$PWD/again"
    prints "$(image_field default digest)" image_field again digest
    says "default@2 is unchanged" image import default "$PWD/again"
    (($(moved_by on_head drover reimage n1) < 16384))
}
