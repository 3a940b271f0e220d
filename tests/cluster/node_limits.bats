# Each user's limits at a node's agent, and that the node and its other users go on meanwhile.

load ../jobs
load ../images
load ../probe

export PROBE_ON=n1

setup_file() { lab_up --backend process --nodes 1 --cores 4; }
teardown_file() { lab_down; }
teardown() {
    release
    lab_logs_if_failed
}

# on_n1 USER COMMAND...: with the agent's socket, and outside any job.
on_n1() {
    on_head nsenter --mount --target "$(agent_pid n1)" \
        setpriv --reuid "$1" --regid "$(on_head id -g "$1")" --clear-groups "${@:2}"
}

# shellcheck disable=SC2016
others_are_served() {
    prints served as_user user2 srun -w n1 srun --overlap echo served &&
        prints "" sed -n '/n1 is ready/,${/n1 is down/p}' "$LAB/logs/droverd.log"
}

@test "a message that is too large for a node is refused by its header" {
    press node-size 'over the limit of 12582912'
}

@test "a connection has 16 open requests" {
    press open 'more than 16 requests'
}

@test "replies that a user does not read fill neither the agent nor the head" {
    export PROBE_JOB
    { printf '#!/bin/sh\nexec sleep 600\n' && head -c 4000K /dev/zero | tr '\0' '#'; } >"$(home_of user1)/long.sh"
    PROBE_JOB=$(submit long.sh)
    wait_until 30 job_is "$PROBE_JOB" RUNNING
    press unread 'take over 512 MiB'
    others_are_served
    echo "the agent had $(peak_mib n1) MiB, and the head $(peak_mib)"
    (($(peak_mib n1) < 768 && $(peak_mib) < 256))
    release
    on_n1 user1 scancel "$PROBE_JOB"
}

@test "a user's half-sent messages are limited" {
    press unfinished 'take over 512 MiB'
    others_are_served
    (($(peak_mib n1) < 1024))
    release
    on_n1 user1 squeue
}

@test "a user's idle connections are limited on that node alone" {
    press connections 'commands connected, which is the limit'
    others_are_served
    user1 squeue
    release
    on_n1 user1 squeue
}

@test "a user who asks too often is refused, and commands wait their turn" {
    press node-rate 'requests a second'
    others_are_served
    on_n1 user1 squeue
}
