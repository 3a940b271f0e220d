# A short run of qemu-tests/soak/chaos.bats.

load ../jobs
load ../faults

teardown() {
    lab_logs_if_failed
    lab_down
}

@test "300 jobs on 16 nodes come through deaths of the head, agents, links and nodes" {
    faults_lab 16 2
    chaos 300 16 1
    chaos_lost_nothing 32
}
