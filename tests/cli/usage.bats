#!/usr/bin/env bats
# The conventions that every command keeps.

load ../helpers

# Prints the command and, after it, all those below it.
command_tree() {
    local name
    echo "$*"
    for name in $("$@" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p'); do
        command_tree "$@" "$name"
    done
}

@test "every command has help with an example" {
    local command count=0
    while read -ra command; do
        run -0 "${command[@]}" --help
        [[ $output == *Example* ]]
        count=$((count + 1))
    done < <(command_tree drover)
    ((count > 25))
}

@test "wrong usage is status 2, and points to the help" {
    local words
    for words in '' bogus node 'node list --bogus' 'node wait' 'node wait --timeout soon n1' \
        'exec n1' 'apply a b' 'status --json=yes'; do
        # shellcheck disable=SC2086 # the words of a command
        run -2 drover $words
        [[ $output == *"--help"* ]]
    done
}

@test "with no daemon, a command fails at once and says what to do" {
    export DROVER_SOCKET=$BATS_TEST_TMPDIR/socket
    run -1 timeout 20 drover status
    [[ $output == *"no Drover daemon answers at $DROVER_SOCKET"*"start droverd"* ]]
    run -1 timeout 20 squeue
    [[ $output == *"no Drover daemon answers"* ]]
}
