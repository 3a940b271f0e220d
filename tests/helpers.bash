# Helpers for bats files that need a lab. A file has one lab, which its tests share:
#
#   load ../helpers
#   setup_file() { lab_up --backend process --nodes 2; }
#   teardown_file() { lab_down; }
#   teardown() { lab_logs_if_failed; }

bats_require_minimum_version 1.5.0

DROVER_BUILD=${DROVER_BUILD:-$(realpath "$(dirname "${BASH_SOURCE[0]}")/../build")}
export DROVER_BUILD PATH="$DROVER_BUILD/bin:$PATH"

# A test that needs a lab of its own sets LAB to another folder.
LAB=${LAB:-$BATS_FILE_TMPDIR/lab}

lab() { drover lab --dir "$LAB" "$@"; }

# Takes the options of `drover lab up`.
lab_up() {
    lab up "$@" || {
        lab_logs
        return 1
    }
}

lab_down() { lab down; }

# Commands run under a deadline, so that one that hangs fails its test.
within_lab() { timeout -k 5 "${LAB_DEADLINE:-180}" drover lab exec --dir "$LAB" "$@"; }

# on_head COMMAND...: as root.
on_head() { within_lab -- "$@"; }

# as_user NAME COMMAND...: in that user's home.
as_user() { within_lab --user "$1" -- "${@:2}"; }

home_of() { echo "$(realpath "$LAB")/home/$1"; }

# wait_until SECONDS COMMAND...: tries until it succeeds, and fails with its last output.
wait_until() {
    local deadline=$((SECONDS + $1)) said
    until said=$("${@:2}" 2>&1); do
        if ((SECONDS >= deadline)); then
            printf 'not within %s s: %s\n%s\n' "$1" "${*:2}" "$said" >&2
            return 1
        fi
        sleep 0.1
    done
}

# prints TEXT COMMAND...: whether the command succeeds, and that is all that it prints.
prints() {
    local printed
    printed=$("${@:2}") || {
        echo "failed with status $?, after '$printed'" >&2
        return 1
    }
    [[ $printed == "$1" ]] || {
        echo "expected '$1', but got '$printed'" >&2
        return 1
    }
}

# finds_none COMMAND...: for pgrep and grep, whose status tells that from a failure.
finds_none() {
    local status=0
    "$@" || status=$?
    ((status == 1))
}

# node_field NODE KEY: a key of `drover node list --json`.
node_field() { on_head drover node list --json "$1" | jq -r ".[0].$2"; }

# agent_pid NODE: in a lab of processes, whose head sees those of its nodes.
agent_pid() { on_head pgrep -f "^drover-agent --name $1 " </dev/null; }

node_is() { prints "$2" node_field "$1" state; }

job_state() { on_head squeue --noheader --states=all --jobs="$1" --format=%T; }

job_is() { prints "$2" job_state "$1"; }

queue_is_empty() { prints "" on_head squeue --noheader; }

lab_logs() {
    local logs=("$LAB"/logs/droverd.log "$LAB"/logs/supervisor.log "$LAB"/logs/n[1-4].*)
    tail -n 40 "${logs[@]}" 2>/dev/null | tr -cd '[:print:]\n'
}

lab_logs_if_failed() { [[ ${BATS_TEST_COMPLETED:-}${BATS_TEST_SKIPPED:-} ]] || lab_logs; }
