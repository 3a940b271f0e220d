#!/usr/bin/env bats
# `drover simulate`.

load ../helpers

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cat >cluster.yaml <<'END'
version: 1
cluster: test
networks: {mgmt: {subnet: 10.1.0.0/16, head: 10.1.0.1, boot: true}}
nodes:
  n[01-10]: {hardware: {cores: 2}, interfaces: {eth0: {network: mgmt, address: 10.1.1.1}}}
partitions:
  main: {nodes: "n[01-10]", default: true}
  whole: {nodes: "n[01-10]", exclusive: true, max_time: 1h}
END
}

# job ID SUBMIT RUN_TIME PROCESSORS REQUESTED_TIME [GROUP]: a line of a trace.
job() { echo "$1 $2 -1 $3 -1 -1 -1 $4 $5 -1 1 1 ${6:-1} -1 -1 -1 -1 -1"; }

simulate() { drover simulate --config cluster.yaml --trace trace.swf "$@"; }

# column KEY [OPTION...]: that key of every job.
column() { simulate --json "${@:2}" | jq -r "map(.$1) | join(\" \")"; }

@test "jobs fill in around a wide one without delaying it" {
    {
        job 1 0 43200 10 43200
        job 2 0 3600 16 3600
        job 3 0 7200 10 7200
        job 4 7200 46800 6 46800
        job 5 7200 46800 4 46800
    } >trace.swf
    prints "0 43200 0 46800 7200" column start
    prints '{"id":5,"submit":7200,"start":7200,"end":54000,"cores":4}' \
        jq -c '.[4]' <(simulate --json)
}

@test "the report gives utilisation, waits and bounded slowdown" {
    { job 1 1000 100 20 100 && job 2 1000 5 20 100 && job 3 1000 95 10 100; } >trace.swf
    run -0 simulate
    [[ $output =~ Utilisation:\ +76.2% ]]
    [[ $output =~ Mean\ wait:\ +68\ s ]]
    [[ $output =~ Longest\ wait:\ +105\ s ]]
    [[ $output =~ Mean\ bounded\ slowdown:\ +4.5 ]]
}

@test "each group is an account, with its share and its quota" {
    { job 1 0 3600 20 3600 1 && job 2 1 3600 20 3600 1 && job 3 2 3600 20 3600 2; } >trace.swf
    prints "0 7200 3600" column start
    echo "scheduler: {fair_share: false}" >>cluster.yaml
    prints "0 3600 7200" column start
    echo "accounts: {group1: {users: [user1], quota: 30SU}}" >>cluster.yaml
    prints "0 $((31 * 86400)) 3600" column start
    echo "; UnixStartTime: $((30 * 86400))" >>trace.swf
    prints "0 86400 3600" column start
    sed -i 's/30SU/30SU, period: life/' cluster.yaml
    run -0 simulate
    [[ $output == *"1 job would never start"* ]]
}

@test "the quirks of real traces are understood" {
    {
        printf '\xef\xbb\xbf; Version: 2.2\r\n\r\n'
        echo "2 50 0 20.5 3"                                       # short, with a fraction
        printf '1\t10 0 900 4 -1 -1 -1 60 -1 0 -1 -1 -1 -1 -1\r\n' # out of order, over its limit
        job 3 60 -1 1 10                                           # cancelled while it waited
        echo "4 70 0 10 1 -1 -1 1 10 -1 2 1 1 -1 -1 -1 -1 -1"      # part of a job
        job 5 80 10 21 10                                          # too wide
    } >trace.swf
    run -0 --separate-stderr simulate --json
    prints '[[1,70,4],[2,71,3]]' jq -c 'map([.id, .end, .cores])' <<<"$output"
    [[ ${stderr:?} == *"left out 2 records"*"job 5: the job needs 21 cores"* ]]
    prints "4 4" column cores --partition whole
}

@test "the plot is an SVG of cores in use and jobs waiting" {
    { job 1 0 3600 20 3600 && job 2 0 3600 10 3600; } >trace.swf
    drover simulate --config cluster.yaml --trace - --plot use.svg <trace.swf
    [[ $(<use.svg) == "<svg "*"Cores in use, of 20"*"Jobs waiting"*"</svg>" ]]
    # Full for the first half of the time, and half full for the second.
    prints 150 grep -c '^V40.0h3$' <(grep -o 'V[0-9.]*h3' use.svg)
    prints 150 grep -c '^V170.0h3$' <(grep -o 'V[0-9.]*h3' use.svg)
}

@test "bad input is refused with the place and the cause" {
    run -2 drover simulate --config cluster.yaml
    run -1 simulate
    [[ $output == *"cannot open trace.swf"* ]]
    { job 1 0 1 1 1 && echo "2 0 x 1 1"; } >trace.swf
    run -1 simulate
    [[ $output == *"trace.swf:2: field 3 is not a number"* ]]
    job 1 0 1 1 1 | gzip >trace.swf
    run -1 simulate
    [[ $output == *"is compressed"*zcat* ]]
    job 1 0 7200 1 7200 >trace.swf
    run -1 simulate --partition whole
    [[ $output == *"allows at most 1h"* ]]
    run -1 simulate --partition nope
    [[ $output == *"no partition 'nope'"* ]]
    sed -i 's/hardware: {cores: 2}, //' cluster.yaml
    run -1 simulate
    [[ $output == *"cores of n01 is not given"* ]]
}
