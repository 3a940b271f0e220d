#!/usr/bin/env bats
# The faults and guards that need a real node: its init, its block server and its kernel.
# shellcheck disable=SC2016 # the jobs' shells expand these

load recovery
load ../tests/guards

setup_file() { lab_up --nodes 1 --firmware direct; }
teardown_file() { lab_down; }
setup() { in_home; }
teardown() { lab_logs_if_failed; }

@test "a running job finishes through the death of the block server, the agent and the head" {
    local server
    # Nothing has read this program, so it has to come from the new block server.
    AFTER_GATE='mpirun.mpich --version || exit' start_gated steady
    server=$(pid_on n1 drover-blockd)
    on_head drover exec n1 -- sh -c "kill -KILL $server"
    wait_until 120 replaced n1 drover-blockd "$server"
    kill_agent n1
    lab fault head-kill
    lab fault head-start
    wait_until 60 on_head drover exec n1 -- sh -c 'echo 3 >/proc/sys/vm/drop_caches'
    finishes steady "$JOB" 1
}

@test "a job cannot read the agent's key or files" {
    agent_files_are_closed n1
}

@test "a job's files in the home are its user's, and appends from both sides are kept" {
    as_user user1 sh -c 'echo first >shared'
    as_user user1 srun sh -c 'echo second >>shared; echo new >made'
    as_user user1 sh -c 'echo third >>shared'
    prints $'first\nsecond\nthird' cat shared
    prints 'user1 user1' on_head stat -c '%U %G' made
    run ! as_user user2 srun touch "$PWD/made"
}

@test "a VM that loses power goes down, boots again by itself, and its job is requeued" {
    start_gated again
    lab fault power-off n1
    goes_down_in_time n1
    lab fault power-on n1
    on_head drover node wait --timeout 170 n1
    finishes again "$JOB" 2
}
