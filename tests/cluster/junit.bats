#!/usr/bin/env bats
# `drover lab run --junit`.

load ../helpers

@test "a failed command is reported with its status and output, whatever bytes that has" {
    cd "$BATS_TEST_TMPDIR"
    run -3 --separate-stderr drover lab run --backend process --nodes 1 --junit report.xml -- \
        sh -c 'printf "<a> & \033\377\0z"; echo oops >&2; exit 3'
    [[ $output == "<a> & "* ]]
    prints '<a> & ???z' xmllint --xpath 'string(//testcase[2]/system-out)' report.xml
    prints oops xmllint --xpath 'string(//testcase[2]/system-err)' report.xml
    prints 'exit status 3' xmllint --xpath 'string(//testcase[2]/failure/@message)' report.xml
}
