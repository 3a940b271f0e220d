#!/usr/bin/env bats
# A new agent and block server reach a running node, under a job.
# shellcheck disable=SC2016 # the jobs' shells expand these

load recovery
load ../tests/images
load upgrade

setup_file() { lab_up --nodes 1 --firmware direct --image "$(tiny_image)"; }
teardown_file() { lab_down; }
setup() { in_home; }
teardown() { lab_logs_if_failed; }

# The tiny image has no pgrep.
pid_on() { on_head drover exec "$1" -- pidof "$2" | cut -d ' ' -f 2 | grep .; }

@test "a node that has the head's programs is left alone" {
    local agent
    agent=$(pid_on n1 drover-agent)
    prints "0 upgraded, 1 up to date, 0 passed over." on_head drover node upgrade n1
    prints "$agent" pid_on n1 drover-agent
}

@test "a new agent that does not run is not put in place" {
    local agent
    agent=$(pid_on n1 drover-agent)
    copy_release "$BATS_TEST_TMPDIR/bad"
    cp /bin/false "$BATS_TEST_TMPDIR/bad/drover-agent"
    run -1 on_head "$BATS_TEST_TMPDIR/bad/drover" node upgrade n1
    [[ $output == *"the new agent does not run, so the old one stays"* ]]
    prints "$agent" pid_on n1 drover-agent
    says "1 up to date" on_head drover node upgrade n1
}

@test "a new agent and block server reach a node with no reboot and no job lost" {
    local boot server
    boot=$(node_field n1 boot_id)
    server=$(pid_on n1 drover-blockd)
    AFTER_GATE='srun true || exit' start_gated steady
    next_release "$BATS_TEST_TMPDIR/next"
    says "n1: upgraded" on_head "$BATS_TEST_TMPDIR/next/drover" node upgrade @all
    wait_until 30 grep -a 'n1 is LINKED to the head' "$LAB/logs/n1.console"
    wait_until 120 replaced n1 drover-blockd "$server"
    prints "$boot" node_field n1 boot_id
    finishes steady "$JOB" 1
    says UpgradeOffer on_head drover audit --last 50
}
