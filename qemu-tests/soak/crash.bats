#!/usr/bin/env bats
# The head fails at every write, sync, rename, fork and send of a workload. These need no VM.

load ../../tests/jobs
load ../../tests/faults

teardown() {
    lab_logs_if_failed
    lab_down
}

every_call() {
    faults_lab 1 16
    strike "$1" 1 1
    # Threads change the calls' order from round to round, so that sweep can miss the rare kinds.
    for call in rename fork; do FAULT_CALL=$call strike "$1" 1 1; done
    nothing_is_lost
    for call in sync rename fork send; do grep -qx "$call" strikes; done
}

@test "a head that is killed at every call loses nothing" { every_call kill; }

@test "a head whose every call fails in turn loses nothing" { every_call fail; }

@test "a head that loses power at every call loses nothing" { every_call power; }
