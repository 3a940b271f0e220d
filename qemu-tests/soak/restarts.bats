#!/usr/bin/env bats
# A two-node MPI job and an interactive srun, through restarts and an upgrade of every daemon.
# shellcheck disable=SC2016 # the jobs' shells expand these

load ../recovery
load ../upgrade
load ../../tests/steps
load ../../tests/images

setup_file() { lab_up --nodes 2 --firmware direct; }
teardown_file() { lab_down; }
setup() { in_home; }
teardown() { lab_logs_if_failed; }

rounds() { wc -l <mpi.out; }

has_gone_past() { (($(rounds) > $1)); }

# both_go_on WORD: the ranks still reach each other, and the terminal still answers.
both_go_on() {
    echo "echo $1-\$((6 * 7))" >&"$KEYS"
    wait_until 120 grep -aq "$1-42" terminal
    wait_until 120 has_gone_past "$(rounds)"
}

kill_block_server() {
    local server
    server=$(pid_on "$1" drover-blockd)
    on_head drover exec "$1" -- sh -c "kill -KILL $server; echo 3 >/proc/sys/vm/drop_caches"
    wait_until 120 replaced "$1" drover-blockd "$server"
}

@test "MPI and an interactive srun outlive the head, the agents, the block servers and a release" {
    local job shell submitter boots
    boots=$(on_head drover node list --json | jq -c 'map(.boot_id)')
    mpicc.mpich -o rounds "$TEST_PROGRAMS/mpi_rounds.c"
    job=$(as_user user1 sbatch --parsable -N2 --mem=200M -o mpi.out --wrap 'srun ./rounds enough')
    mkfifo keys
    LAB_DEADLINE=900 as_user user1 script -qefc 'srun --mem=100M --pty sh' /dev/null <keys >terminal 3>&- &
    shell=$!
    exec {KEYS}>keys
    wait_until 180 test -s mpi.out
    both_go_on first

    lab fault head-kill
    both_go_on headless
    as_user user1 sbatch --parsable --hold --wrap true >patient 3>&- &
    submitter=$!
    both_go_on waiting
    lab fault head-start
    wait "$submitter"
    job_is "$(<patient)" PENDING

    for node in n1 n2; do
        wait_until 60 pid_on "$node" drover-agent
        kill_agent "$node"
        kill_block_server "$node"
        both_go_on "$node"
    done

    next_release "$BATS_TEST_TMPDIR/next"
    says "2 upgraded" on_head "$BATS_TEST_TMPDIR/next/drover" node upgrade @all
    both_go_on upgraded

    touch enough
    echo exit >&"$KEYS"
    wait "$shell"
    wait_until 120 job_is "$job" COMPLETED
    prints COMPLETED on_head sacct -n -X -D -P -j "$job" -o State
    run -1 grep -vx 'sum 3' mpi.out
    prints "$boots" eval "on_head drover node list --json | jq -c 'map(.boot_id)'"
}
