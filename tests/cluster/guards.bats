#!/usr/bin/env bats
# What an ordinary user cannot do.

load ../helpers
load ../guards
load ../images

setup_file() { lab_up --backend process --nodes 2; }
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

enrolments() { grep -c 'enrolled n[12] ' "$LAB/logs/droverd.log"; }

# An agent with a /run of its own, as any user can start in a user namespace.
own_agent() {
    local ca
    ca=$(on_head drover status --json | jq -r .ca_fingerprint)
    echo "mount -t tmpfs none /dev/shm && cp /run/drover-lab/bin/drover-* /dev/shm &&" \
        "mount -t tmpfs none /run &&" \
        "exec timeout 2 /dev/shm/drover-agent --host-root --name $1 --head 10.10.0.1 --ca $ca"
}

@test "a user cannot read the agent's key or files, or the head's state" {
    agent_files_are_closed n1
    run -2 as_user user1 ls "$LAB/state/"
}

@test "a user cannot enrol as a node, even on that node" {
    local boot
    boot=$(node_field n1 boot_id)
    wait_until 30 says "Permission denied" \
        as_user user1 srun --nodelist=n1 unshare -Urm sh -c "$(own_agent n1)"
    prints 2 enrolments
    prints "$boot" node_field n1 boot_id
    node_is n1 ready
}

root_is_refused() {
    on_head unshare -m sh -c "$(own_agent n2)" || true
    grep "refused an enrolment from 10.10.0.1: .* is not the address of n2" "$LAB/logs/droverd.log"
}

@test "not even root enrols as a node from another address" {
    wait_until 30 root_is_refused
    prints 2 enrolments
}

@test "a user cannot cancel or signal another's job, from the head or from a node" {
    local job
    job=$(as_user user1 sbatch --parsable --output=/dev/null --wrap='sleep 600')
    wait_until 30 job_is "$job" RUNNING
    run -1 as_user user2 scancel "$job"
    [[ $output == *denied* ]]
    run -1 as_user user2 scancel --signal=KILL --full "$job"
    run -1 as_user user2 srun scancel "$job"
    run as_user user2 scancel --user=user1
    job_is "$job" RUNNING
    as_user user1 scancel "$job"
    wait_until 30 job_is "$job" CANCELLED
}
