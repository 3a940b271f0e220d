# A sample of the points at which the head may fail. qemu-tests/soak/crash.bats has them all.

load ../jobs
load ../faults

teardown() {
    lab_logs_if_failed
    lab_down
}

@test "a head that is killed at any call loses nothing" {
    faults_lab 1 16
    strike kill 3 23
    nothing_is_lost
}

@test "a head whose call fails loses nothing" {
    faults_lab 1 16
    strike fail 7 23
    nothing_is_lost
}

@test "a head that loses power, and all that it had not synced, loses nothing" {
    faults_lab 1 16
    strike power 2 5
    nothing_is_lost
}

@test "these checks notice a disk that ignores syncs" {
    faults_lab 1 16
    if strike lying-disk 25 12; then run ! nothing_is_lost; fi
    [[ -s strikes ]]
}
