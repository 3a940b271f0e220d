# Helpers for tests of what becomes of a job on its node.

# shellcheck source=tests/jobs.bash
source "$(dirname "${BASH_SOURCE[0]}")/jobs.bash"

# start_job OPTION...: submits a job whose output is kept, and prints its id.
start_job() { submit --output=out-%j "$@"; }

output_of() { cat "$(home_of user1)/out-$1"; }

has_said() { output_of "$1" | grep -q -- "$2"; }

ends_as() { wait_until 120 job_is "$1" "$2"; }

# run_job OPTION...: prints the output of a job that must succeed.
run_job() {
    local job
    job=$(start_job "$@") && ends_as "$job" COMPLETED && output_of "$job"
}

# sacct_of ID FIELDS: of that job or step alone.
sacct_of() {
    on_head sacct -nP -j "${1%.*}" -o "JobID,$2" | sed -n "s/^$1|//p"
}

on_n1() { on_head drover exec n1 -- sh -c "$1" | sed 's/^n1: //'; }

user1_has_no_process() {
    prints "" on_n1 "grep -ls '^Uid:.$(user1 id -u)' /proc/[0-9]*/status; true"
}

# Gives the nodes a prolog and an epilog that print to hooks.log in user1's home, and that fail for
# a job named bad-prolog_slurmd or bad-epilog_slurmd.
apply_hooks() {
    local hook
    hook=$(home_of user1)/hook
    cat >"$hook" <<'EOF'
echo "$SLURM_JOB_ID $SLURM_SCRIPT_CONTEXT $SLURM_JOB_USER uid=$(id -u) $FROM_USER" >>"${0%/*}/hooks.log"
[ "$SLURM_JOB_NAME" != "bad-$SLURM_SCRIPT_CONTEXT" ] || { echo "disk is full" && exit 3; }
EOF
    install -m 666 /dev/null "$(home_of user1)/hooks.log"
    BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR \
        apply_edited "s|^    image: default|&\n    prolog: [sh, $hook]\n    epilog: [sh, $hook]|"
}

hooks_of() { sed -n "s/^$1 //p" "$(home_of user1)/hooks.log"; }
