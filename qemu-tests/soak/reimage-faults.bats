#!/usr/bin/env bats
# Rollouts in place whose nodes are cut off for longer than the head waits.

load ../../tests/rollout

setup() {
    export LAB=$BATS_TEST_TMPDIR/lab
    rm -rf "$ROOT"
    busybox_root
    lab_up --backend process --nodes 1 --image "$ROOT"
    configure
}
teardown() {
    lab_logs_if_failed
    lab_down
}

# Version 2 would pass its check, but n1 is cut off before it can say so.
strand_the_canary() {
    next_version
    hold n1
    reimage --detach n1
    soon checking stage_of n1
    soon 2 version_of n1
    lab fault link-down n1
    release n1
    run -1 rollout watch
    [[ $output == *"it went down while running its checks"* ]]
}

@test "a canary that was cut off goes back before it takes a job, also under a new head" {
    local job
    strand_the_canary
    job=$(start_job --wrap 'cat /version')
    restart_head
    lab fault link-up n1
    ends_as "$job" COMPLETED
    prints 1 output_of "$job"
    prints false node_field n1 stale
    says "it is back as it was" latest '.groups[].detail'
}

@test "it does so too when another rollout has taken it over" {
    local job
    strand_the_canary
    job=$(start_job --wrap 'cat /version')
    reimage --at-boot n1 default@1
    lab fault link-up n1
    ends_as "$job" COMPLETED
    prints 1 output_of "$job"
}

@test "a canary that was cut off and then boots again is in service" {
    strand_the_canary
    lab fault power-off n1
    lab fault link-up n1
    lab fault power-on n1
    prints 1 run_job --wrap 'cat /version'
}
