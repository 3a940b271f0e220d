#!/usr/bin/env bats
# Jobs come through the death of the head, an agent or a node. These need no VM, but they are slow.

load recovery

setup_file() { lab_up --backend process --nodes 2 --cores 4; }
teardown_file() { lab_down; }
setup() { in_home; }
teardown() { lab_logs_if_failed; }

@test "a running job finishes through the death of the head and of its agent" {
    start_gated steady --nodelist=n1
    lab fault head-kill
    lab fault head-start
    wait_until 60 pid_on n1 drover-agent
    kill_agent n1
    job_is "$JOB" RUNNING
    finishes steady "$JOB" 1
}

@test "a job that ends while the head is away and its agent dies is recorded" {
    start_gated unseen --nodelist=n2
    lab fault head-kill
    touch unseen.go
    wait_until 60 grep -x finished unseen.out
    lab fault agent-kill n2
    lab fault head-start
    finishes unseen "$JOB" 1
}

@test "a node that loses power goes down, and back up its jobs are requeued or failed" {
    local boot again once
    boot=$(node_field n1 boot_id)
    start_gated again --nodelist=n1
    again=$JOB
    start_gated once --nodelist=n1 --no-requeue
    once=$JOB

    lab fault power-off n1
    goes_down_in_time n1
    # For all that the head knows they are still running.
    job_is "$again" RUNNING
    job_is "$once" RUNNING

    lab fault power-on n1
    on_head drover node wait --timeout 60 n1
    [[ $(node_field n1 boot_id) != "$boot" ]]
    wait_until 60 job_is "$once" NODE_FAIL
    finishes again "$again" 2
    prints 1 wc -l <once.starts
}

@test "a job runs on through a cut link" {
    start_gated cut --nodelist=n2
    lab fault link-down n2
    goes_down_in_time n2
    lab fault link-up n2
    on_head drover node wait --timeout 60 n2
    finishes cut "$JOB" 1
}
