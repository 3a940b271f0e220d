# What the tests of faults share. Their jobs report through files in user1's home.
# shellcheck disable=SC2016,SC2034 # the jobs' shells expand these; the tests read JOB

# shellcheck source=tests/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../tests/helpers.bash"

in_home() { cd "$(home_of user1)" || return; }

# start_gated NAME [OPTION...]: submits a job that notes each start in NAME.starts, and finishes
# once NAME.go exists. It sets JOB, and returns when the job runs.
start_gated() {
    JOB=$(as_user user1 sbatch --parsable --job-name="$1" --output="$1.out" "${@:2}" --wrap='
        echo "$SLURMD_NODENAME" >>"$SLURM_JOB_NAME.starts"
        until [ -e "$SLURM_JOB_NAME.go" ]; do sleep 0.2; done
        '"${AFTER_GATE:-}"'
        echo finished')
    wait_until 120 test -s "$1.starts"
}

# finishes NAME JOB STARTS: opens the gate, and checks how the job ends and how often it started.
finishes() {
    touch "$1.go"
    wait_until 120 job_is "$2" COMPLETED
    prints finished tail -n 1 "$1.out"
    prints "$3" wc -l <"$1.starts"
}

# pid_on NODE PROGRAM
pid_on() { on_head drover exec "$1" -- pgrep -x "$2" | cut -d ' ' -f 2 | grep .; }

# replaced NODE PROGRAM PID: whether the program runs there, and is no longer that process.
replaced() {
    local now
    now=$(pid_on "$1" "$2") && [[ $now != "$3" ]]
}

kill_agent() {
    local agent
    agent=$(pid_on "$1" drover-agent)
    lab fault agent-kill "$1"
    wait_until 120 replaced "$1" drover-agent "$agent"
}

# The 30 s are the head's promise, not a measure of speed.
goes_down_in_time() { wait_until 30 node_is "$1" down; }
