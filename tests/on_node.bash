# Helpers for tests of what becomes of a job on its node. Load after helpers.bash.

# submit OPTION...: as user1, printing the job's id. Its output goes to out-ID in that user's home.
submit() { as_user user1 sbatch --parsable --output=out-%j "$@"; }

output_of() { cat "$(home_of user1)/out-$1"; }

has_said() { output_of "$1" | grep -q -- "$2"; }

ends_as() { wait_until 120 job_is "$1" "$2"; }

# run_job OPTION...: prints the output of a job that must succeed.
run_job() {
    local job
    job=$(submit "$@") && ends_as "$job" COMPLETED && output_of "$job"
}

# accounted ID FIELDS: of one job or step.
accounted() {
    on_head sacct -nP -j "${1%.*}" -o "JobID,$2" | sed -n "s/^$1|//p"
}

on_n1() { on_head drover exec n1 -- sh -c "$1" | sed 's/^n1: //'; }

user1_has_no_process() {
    prints "" on_n1 "grep -ls '^Uid:.$(as_user user1 id -u)' /proc/[0-9]*/status; true"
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
    sed "s|^    image: default|&\n    prolog: [sh, $hook]\n    epilog: [sh, $hook]|" \
        "$LAB/cluster.yaml" >"$LAB/hooks.yaml"
    on_head drover apply "$LAB/hooks.yaml"
}

hooks_of() { sed -n "s/^$1 //p" "$(home_of user1)/hooks.log"; }
