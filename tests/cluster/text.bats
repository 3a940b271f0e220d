# What users write stays text: on an admin's terminal, in logs, in mail and near shells.
# shellcheck disable=SC2016

load ../jobs
load ../images

# Escape, a new line, CR, bell, CSI in UTF-8 and as a byte, a right-to-left override, shell syntax.
EVIL=$'x\e[2J\nFORGED: y\r\a\xc2\x9b1m\x9b1m\xe2\x80\xae$(touch pwned)`touch pwned`;touch pwned\'"'

setup_file() {
    jobs_lab 1 4 <<'END'
    prolog: [sh, -c, 'case $SLURM_JOB_NAME in poison*) echo "$SLURM_JOB_NAME"; exit 1;; esac']
partitions:
  main: {nodes: n1, default: true}
scheduler: {kill_wait: 1s}
END
}
teardown_file() { lab_down; }
teardown() { clear_queue; }

is_harmless() {
    ! LC_ALL=C grep -aP '[\x00-\x08\x0b-\x1f\x7f\x9b]|\xe2\x80\xae|^FORGED' "$@" | cat -v | grep .
}

# harmless_with TEXT COMMAND...: it prints that text, but nothing that a terminal would obey.
harmless_with() {
    on_head "${@:2}" >"$BATS_TEST_TMPDIR/shown" 2>&1 || true
    if ! grep -aq "$1" "$BATS_TEST_TMPDIR/shown" || ! is_harmless "$BATS_TEST_TMPDIR/shown"; then
        echo "wrong: $*" && cat -v "$BATS_TEST_TMPDIR/shown" && false
    fi
}

shows_harmlessly() { harmless_with FORGED "$@"; }

@test "no listing passes on control codes from names, comments and paths" {
    mkdir "$(home_of user1)/$EVIL"
    job=$(user1 sbatch --parsable -J "$EVIL" --comment="$EVIL" --wckey="$EVIL" -D "$EVIL" \
        -o "$(home_of user1)/%x.out" --wrap 'srun sleep 600')
    wait_until 30 says "$job.0" on_head squeue --steps
    held=$(submit --hold --wrap true)
    user1 scontrol update "JobId=$held" "Name=$EVIL" "Comment=$EVIL"
    shows_harmlessly squeue -o '%j %k %Z %o %w'
    shows_harmlessly squeue -O Name:200,Comment:200,WorkDir:200,StdOut:200
    shows_harmlessly squeue -o %all
    shows_harmlessly squeue --json
    shows_harmlessly scontrol show job
    shows_harmlessly scontrol --oneliner --details show job
    shows_harmlessly sacct -a -P -o ALL
    shows_harmlessly sacct -a -o JobName%200,Comment%200
    shows_harmlessly sacct -a --json
    harmless_with "$job" drover job why "$job"
    harmless_with "$held" drover job why "$held"
    harmless_with "$job" drover job report "$job"
    on_head scancel --name="$EVIL"
    shows_harmlessly drover audit
    shows_harmlessly drover audit --json
}

@test "nor from a node's reason, or from an error that quotes a user" {
    job=$(submit --no-requeue -J "poison$EVIL" --wrap true)
    wait_until 30 job_is "$job" NODE_FAIL
    harmless_with n1 sinfo -R
    shows_harmlessly scontrol show job "$job"
    on_head drover node drain n1 "$EVIL"
    shows_harmlessly sinfo -o %E
    shows_harmlessly scontrol show node n1
    shows_harmlessly drover node list
    shows_harmlessly drover node list --json
    shows_harmlessly drover node show n1
    shows_harmlessly drover status
    on_head drover node resume n1
    shows_harmlessly sbatch -p "$EVIL" --wrap true
    harmless_with 'Invalid job id' scancel "$EVIL"
    shows_harmlessly drover node list "$EVIL"
}

@test "a job's name adds no header to its mail, and its address is no option" {
    local mail=$BATS_TEST_TMPDIR/mail
    printf '#!/bin/sh\n{ printf "ARG %%s\\n" "$@"; cat; } >%s.part\nmv %s.part %s\n' "$mail" "$mail" "$mail" >"$mail.sh"
    chmod +x "$mail.sh"
    apply_edited "s|^scheduler: {|&mail_command: [$mail.sh], |"
    submit -J "$EVIL" --mail-type=END --wrap true
    wait_until 30 test -s "$mail"
    grep -aq FORGED "$mail"
    is_harmless "$mail"
    rm "$mail"
    says 'is no mail address' submit --mail-type=END --wrap true \
        --mail-user=$'-oQ/tmp,me\nFORGED: you,|pwned,user2'
    wait_until 30 test -s "$mail"
    grep -qx 'ARG user2' "$mail"
    run -1 grep -aE 'oQ|FORGED|pwned' "$mail"
}

@test "none of that has added a line to a log, or reached a shell" {
    is_harmless "$LAB"/logs/*.log
    run -1 grep -avE '^[0-9-]+T[0-9:.]+Z ' "$LAB/logs/droverd.log"
    prints "" find "$LAB" "$PWD" -maxdepth 4 -name pwned
    [[ ! -e /pwned ]]
}
