#!/usr/bin/env bats
# The daemons start a relay for each srun, outside any job's cgroup, so a user gets only so many.

load ../../tests/jobs
load ../../tests/images
load ../../tests/probe

setup_file() { lab_up --backend process --nodes 1; }
teardown_file() { lab_down; }
teardown() {
    release
    lab_logs_if_failed
}

# Each of the two sruns needs a relay: one on the head, and one on the node.
is_served() { prints served as_user "$1" srun srun --overlap echo served; }

relays_are_limited() {
    press relays 'has 4096 steps'
    is_served user2
    release
    wait_until 60 is_served user1
}

@test "a user's relays on the head are limited" {
    relays_are_limited
}

@test "a step that gets no relay gives its cores back" {
    local job
    job=$(submit --wrap "$(gated refused.go); srun true 2>refused; echo ended >>refused; sleep 600")
    PROBE_ON=n1 press relays 'has 4096 steps'
    open_gate refused.go
    wait_until 60 grep -q ended "$(home_of user1)/refused"
    grep -q 'has 4096 steps' "$(home_of user1)/refused"
    soon "$job.batch" on_head squeue --noheader --steps --format=%i
    user1 scancel "$job"
}

@test "a user's relays on a node are limited" {
    PROBE_ON=n1 relays_are_limited
}
