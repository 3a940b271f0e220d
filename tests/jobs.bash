# For tests of the head's handling of jobs. Jobs are user1's, and run in that user's home.

# shellcheck source=tests/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/helpers.bash"

# jobs_lab NODES CORES [OPTION]... <<<YAML: a process lab, with this text after its nodes.
jobs_lab() {
    {
        cat <<END
version: 1
cluster: lab
networks:
  mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}
nodes:
  n[1-$1]:
    hardware: {cores: $2, memory: 4G}
    interfaces: {eth0: {network: mgmt, address: 10.10.1.1}}
END
        cat
    } >"$BATS_FILE_TMPDIR/cluster.yaml"
    lab_up --backend process --config "$BATS_FILE_TMPDIR/cluster.yaml" "${@:3}"
}

user1() { as_user user1 "$@"; }

submit() { user1 sbatch --parsable --output=/dev/null "$@"; }

# gated NAME: a command for a job, which lasts until `open_gate NAME`.
gated() { echo "until [ -e $1 ]; do sleep 0.1; done"; }

open_gate() { touch "$(home_of user1)/$1"; }

# written FILE: its lines, on one line.
written() { xargs <"$(home_of user1)/$1"; }

# listed JOB FORMAT: what squeue shows of it, on one line.
listed() { on_head squeue --noheader --states=all --jobs="$1" --format="$2" | xargs; }

# accounted JOB FIELDS OPTION...: the same from sacct.
accounted() { on_head sacct --noheader --parsable2 --jobs="$1" --format="$2" "${@:3}" | xargs; }

# soon TEXT COMMAND...: waits until the command prints that.
soon() { wait_until 30 prints "$@"; }

restart_head() {
    lab fault head-kill
    lab fault head-start
}

clear_queue() {
    lab_logs_if_failed
    on_head scancel --user=user1,user2
    wait_until 30 queue_is_empty
}

# apply_edited SED_SCRIPT [OPTION]...: applies the lab's configuration with that change.
apply_edited() {
    sed "$1" "$LAB/cluster.yaml" >"$BATS_TEST_TMPDIR/edited.yaml"
    on_head drover apply "${@:2}" "$BATS_TEST_TMPDIR/edited.yaml"
}
