# Helpers for tests of rollouts. Each version of the image holds its own number in /version.

# shellcheck source=tests/on_node.bash
source "$(dirname "${BASH_SOURCE[0]}")/on_node.bash"
# shellcheck source=tests/images.bash
source "$(dirname "${BASH_SOURCE[0]}")/images.bash"

ROOT=$BATS_FILE_TMPDIR/root

# Makes $ROOT the first version. Its /check fails in a version that has /bad, and waits while
# user1's home has a file hold-NODE.
mark_root() {
    echo 1 >"$ROOT/version"
    cat >"$ROOT/check" <<END
while [ -e "$(realpath -m "$LAB")/home/user1/hold-\$(hostname)" ]; do sleep 0.1; done
[ ! -e /bad ]
END
}

busybox_root() {
    mkdir -p "$ROOT"/{bin,etc}
    cp "$(command -v busybox)" "$ROOT/bin"
    busybox --list | grep -vx busybox | xargs -I{} ln -s busybox "$ROOT/bin/{}"
    echo root:x:0:0::/:/bin/sh >"$ROOT/etc/passwd"
    mark_root
}

# configure YAML_LINE...: applies the lab's configuration, with /check and these keys on each node.
configure() {
    local lines
    lines=$(printf '\\n    %s' 'checks: {site: {command: [sh, /check], timeout: 5m, every: 1h}}' "$@")
    BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR apply_edited "s|^    image: default|&$lines|;${MORE_EDITS:-}"
}

# next_version [COMMAND]: imports a copy of $ROOT after COMMAND has run in it, and prints its number.
next_version() {
    local copy=$BATS_FILE_TMPDIR/next number
    number=$(($(image list --json | jq '[.[] | select(.name == "default").version] | max') + 1))
    rm -rf "$copy" && cp -a "$ROOT" "$copy" && echo "$number" >"$copy/version" &&
        (cd "$copy" && eval "${1:-}") && image import default "$copy" >/dev/null 2>&1 &&
        prints "$number" image_field default version && echo "$number"
}

reimage() { on_head drover reimage "$@"; }

rollout() { on_head drover rollout "$@"; }

# latest FILTER: a jq filter on the latest rollout.
latest() { rollout list --json | jq -r ".[-1] | $1"; }

# stage_of NODE: in the latest rollout, for a node that is alone in its stage.
stage_of() { latest ".groups[] | select(.nodes == \"$1\").stage"; }

# each_node KEY: from `drover node list --json`, on one line.
each_node() { on_head drover node list --json | jq -r ".[].$1" | xargs; }

version_of() { node_field "$1" image | cut -d@ -f2; }

# versions: what /version holds on each node that is up.
versions() { on_head drover exec "${1:-@all}" -- cat /version | sort -V | cut -d' ' -f2 | xargs; }

hold() { touch "$(home_of user1)/hold-$1"; }

release() { find "$(home_of user1)" -maxdepth 1 -name "hold-$1" -delete; }

# witness NAME OPTION...: starts a job that prints /version from the script and from a step on each
# node, both before and after `open_gate NAME`. Prints its id once the first have been seen.
witness() {
    local job look='cat /version; srun cat /version'
    job=$(start_job "${@:2}" --wrap "$look; echo waiting; $(gated "$1"); $look") &&
        wait_until 120 has_said "$job" waiting && echo "$job"
}

# seen_by JOB: the versions that it printed, each once.
seen_by() { output_of "$1" | grep -x '[0-9]*' | sort -u | xargs; }

# In a root with a kernel: puts an invalid instruction into the start-up code of a driver that every
# boot loads. The driver loses its signature, with which the kernel would just refuse it.
plant_panic() {
    local driver section start
    driver=$(find lib -name squashfs.ko)
    strip --strip-debug "$driver"
    section=$(objdump -h "$driver" | awk '$2 == ".init.text" { print $6 }')
    start=$(nm "$driver" | awk '$3 == "init_module" { print $1 }')
    # Past the call to ftrace that each function starts with.
    printf '\x0f\x0b' | dd of="$driver" bs=1 seek=$((16#$section + 16#$start + 5)) conv=notrunc status=none
}
