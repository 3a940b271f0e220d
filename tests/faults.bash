# Crashes of the head at chosen points, and chaos. Load jobs.bash first.

FAULTS=$(realpath "$(dirname "${BASH_SOURCE[0]}")/faults")

# faults_lab NODES CORES [OPTION]...: a lab for this test alone, in which a core costs 1 SU a second.
faults_lab() {
    LAB=$BATS_TEST_TMPDIR/lab
    BATS_FILE_TMPDIR=$BATS_TEST_TMPDIR jobs_lab "$@" <<END
partitions:
  main: {nodes: "n[1-$1]", default: true, charge: {core: 3600}}
scheduler: {lost_after: 1s, kill_wait: 1s}
END
    enter_work_folder
}

# In a home, which jobs see in any image.
enter_work_folder() {
    cd "$(home_of user1)" || return
    touch accepted
}

# strike FAULT FIRST STEP: see faults/rounds.
strike() {
    lab fault head-kill
    LAB_DEADLINE=1500 on_head "$FAULTS/rounds" "$LAB" "$@" 3>&- </dev/null >struck || { cat struck && return 1; }
    sed "s/^/# /" struck >&3
    lab fault head-start
    [[ -s strikes ]]
}

all_jobs() { on_head sacct --allusers --allocations --noheader --parsable2 --format="$1" "${@:2}"; }

charges_add_up() {
    local charged
    charged=$(all_jobs Charge --duplicates | awk '{ sum += $1 } END { printf "%.0f", sum }')
    ((charged > 0)) || return
    prints "$charged" eval "on_head drover usage --json | jq '[.. | .used_su? // empty] | max | round'"
}

# Every acknowledged job exists once and ran once, and every acknowledged image is whole.
nothing_is_lost() {
    local warnings
    wait_until 60 queue_is_empty &&
        diff <(sort -n accepted | sed 's/$/|COMPLETED/') <(all_jobs JobID,State --duplicates) &&
        diff <(sort -n accepted) <(sort -n ran) &&
        charges_add_up || return
    on_head drover image list --json | jq -r '.[].name' | sort >listed
    prints "" comm -23 <(sort images) listed || return
    # A backup reads every chunk of every image, and warns of any that is missing or damaged.
    warnings=$(on_head drover backup - 2>&1 >/dev/null) && prints "" echo "$warnings"
}

# cause_havoc SEED NODES HEAD: until the file `calm` exists. With HEAD 1 it kills the head too. It
# spares n1's agent, whose memory a test may be watching. $EXTRA_FAULT is a function of a node.
cause_havoc() {
    local node
    RANDOM=$1
    until [[ -e calm ]]; do
        node=n$((RANDOM % ($2 - 1) + 2))
        case $((RANDOM % (9 + $3))) in
        0 | 1 | 2 | 3) lab fault agent-kill "$node" ;;
        4 | 5 | 6) lab fault link-down "$node" && sleep 0.$((RANDOM % 5)) && lab fault link-up "$node" ;;
        7) lab fault power-off "$node" && lab fault power-on "$node" ;;
        8) "${EXTRA_FAULT:-true}" "$node" ;;
        9) restart_head ;;
        esac || return
        sleep 0.$((RANDOM % 3))
    done
}

# Each job notes its attempt. One in eight has a step on two nodes, and one in twenty is slow. Each
# must pass the command $JOB_CHECK.
# shellcheck disable=SC2016 # the jobs' shells expand these
submit_mix() {
    on_head bash -c '
        RANDOM=$1 note="echo \$SLURM_JOB_ID \${SLURM_RESTART_COUNT:-0} >>ran; $2 || exit"
        for ((i = 0; i < $0; i++)); do
            case $((RANDOM % 40)) in
            [0-4]) set -- -N2 --wrap "$note; srun true; true" ;;
            [5-6]) set -- --wrap "$note; sleep 1" ;;
            *) set -- -c $((RANDOM % 2 + 1)) --wrap "$note" ;;
            esac
            sbatch --parsable --output=/dev/null "$@" >>accepted || exit
            # So that the jobs are spread over the faults, not all queued before the first.
            while ((i % 50 == 0 && $(squeue --noheader | wc -l) > 100)); do sleep 0.1; done
        done' "$1" "$2" "${JOB_CHECK:-true}"
}

few_are_left() { (($(on_head squeue --noheader | wc -l) < $1)); }

# chaos JOBS NODES HEAD: $CHAOS_SEED picks the jobs and the faults; their timing is the machine's.
# $HAVOC may name a function in place of cause_havoc.
chaos() {
    local seed=$((${CHAOS_SEED:-1} + $(wc -l <accepted))) havoc status=0
    rm -f calm
    "${HAVOC:-cause_havoc}" "$seed" "$2" "$3" 3>&- &
    havoc=$!
    LAB_DEADLINE=1500 submit_mix "$1" "$seed" && wait_until 300 few_are_left $(($2 + 4)) || status=$?
    touch calm
    wait "$havoc" && ((status == 0)) &&
        on_head drover node wait --timeout 120 @all && wait_until 180 queue_is_empty
}

# chaos_lost_nothing CORES
chaos_lost_nothing() {
    all_jobs JobID,State --duplicates | awk -F '|' '{ print $1, $2, attempts[$1]++ }' >recorded
    # Each job completed once, whatever became of its earlier attempts.
    diff <(sort -n accepted) <(awk '$2 == "COMPLETED" { print $1 }' recorded | sort -n)
    # No attempt ran twice, each that ran is on record, and the one that completed did run.
    prints "" uniq -d <(sort ran)
    prints "" comm -23 <(sort ran) <(awk '{ print $1, $3 }' recorded | sort)
    prints "" comm -13 <(sort ran) <(awk '$2 == "COMPLETED" { print $1, $3 }' recorded | sort)
    prints "0/$1/0/$1" on_head sinfo --noheader --format=%C
    # A core that the head has leaked would keep this from starting.
    on_head timeout 60 srun --ntasks="$1" true
    charges_add_up
    run ! grep 'droverd ended with status' "$LAB/logs/supervisor.log"
    run ! grep -E 'agent ended with status (134|139)' "$LAB"/logs/n*.log
    echo "# $(wc -l <accepted) jobs, $(wc -l <recorded) attempts; faults:" \
        "$(awk '{ print $3 }' "$LAB/logs/supervisor.log" | sort | uniq -c | xargs)" >&3
}
