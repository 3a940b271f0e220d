#!/usr/bin/env bats
# Jobs in an image that holds only busybox and accounts that clash with the lab's, with a scratch disk.
# shellcheck disable=SC2016

load ../on_node

setup_file() {
    local root=$BATS_FILE_TMPDIR/root
    mkdir -p "$root"/{bin,etc}
    cp "$(command -v busybox)" "$root/bin"
    busybox --list | grep -vx busybox | xargs -I{} ln -s busybox "$root/bin/{}"
    # The lab's users get ids from 21700 up.
    { echo root:x:0:0::/:/bin/sh && seq -f 'other:x:%.0f:1::/:/bin/sh' 21700 21799; } >"$root/etc/passwd"
    lab_up --backend process --nodes 1 --image "$root"
}
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

@test "a job has its commands, its /tmp and its names, and the image keeps its own" {
    run -0 run_job --export=NONE --wrap 'srun id -un; id -Gn; id -u root; touch /tmp/a /dev/shm/a'
    [[ $(xargs -n1 <<<"$output" | sort | xargs) == "0 labusers user1 user1" ]]
    prints "" on_n1 'grep user1 /etc/passwd /etc/group; true'
}

@test "sacct names the image that a job ran in, and its digest" {
    local job
    job=$(start_job --wrap true)
    ends_as "$job" COMPLETED
    prints "default@1|$(on_head drover image list --json | jq -r '.[0].digest')" \
        on_head sacct -nPX --jobs="$job" --format=Image,ImageDigest
}

@test "a script whose interpreter the image lacks fails with that cause" {
    local job
    job=$(start_job <<<$'#!/bin/bash\ntrue')
    ends_as "$job" FAILED
    has_said "$job" "interpreter on the script's first line is missing"
}

@test "with a disk at /scratch, /tmp is on it until the job ends" {
    local disk job
    disk=$(home_of user2)/disk
    mkdir "$disk"
    (($(stat -c %Hd "$disk"))) || skip "the tests' folder is not on a block device"
    apply_edited "s|^    mounts:|&\n      /scratch: {source: $disk, type: bind}|"
    lab fault power-off n1
    lab fault power-on n1
    wait_until 60 prints "ready false" node_field n1 'state + " " + (.[0].stale | tostring)'
    job=$(start_job --wrap 'mkdir /tmp/a; echo up >/tmp/a/b; cat /tmp/a/b; until [ -e go ]; do sleep .1; done')
    wait_until 60 has_said "$job" up
    prints up cat "$disk/drover-job-$job".*/tmp/a/b
    open_gate go
    ends_as "$job" COMPLETED
    prints "" ls -A "$disk"
}
