#!/usr/bin/env bats
# Names, `fabric show`, `fabric test` over TCP and the check of links, on nodes that are processes.

load ../helpers

setup_file() {
    cat >"$BATS_FILE_TMPDIR/site.yaml" <<'END'
version: 1
networks:
  mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}
  data: {subnet: 10.20.0.0/16, head: 10.20.0.1, dns: [10.20.0.1], mtu: 9000}
  six: {subnet: "fd00:6::/64"}
  ib: {subnet: 10.30.0.0/16, type: infiniband, pkey: 0x8010}
nodes:
  n[1-5]:
    interfaces:
      eth0: {network: mgmt, address: 10.10.1.1}
      eth1: {network: data, address: 10.20.1.1, min_gbps: 10}
      eth2: {network: six, address: "fd00:6::ff"}
      ib0: {network: ib, address: 10.30.1.1, min_gbps: 100}
partitions:
  main: {nodes: "n[1-5]", default: true}
END
    lab_up --backend process --config "$BATS_FILE_TMPDIR/site.yaml"
}
teardown_file() { lab_down; }
setup() { cd "$BATS_TEST_TMPDIR" || return; }
teardown() { lab_logs_if_failed; }

measure() { on_head drover fabric test --sizes 8,64K --time 20 "$@"; }

# ask_head TYPE NAME: the last word of what the head's DNS answers.
ask_head() {
    on_head busybox nslookup -type="$1" "$2" 10.20.0.1 |
        awk 'NF { last = $NF } END { print last }'
}

@test "each address has a name, in the hosts list and in the head's DNS" {
    run -0 on_head drover fabric hosts
    [[ $output == *$'10.10.1.2 n2 n2.mgmt\n10.20.1.2 n2.data\nfd00:6::100 n2.six\n10.30.1.2 n2.ib'* ]]
    wait_until 30 prints 10.10.1.3 ask_head A n3
    prints 10.30.1.3 ask_head A n3.ib
    prints fd00:6::101 ask_head AAAA n3.six
    prints n3.data ask_head PTR 3.1.20.10.in-addr.arpa
}

@test "fabric show lists each link" {
    run -0 on_head drover fabric show n2
    [[ $output =~ n2\ +eth1\ +ethernet\ +data\ +10.20.1.2/16\ +up\ +10\ +9000 ]]
    prints '["eth0","eth1","eth2","ib0.8010"]' \
        jq -c 'map(.interface)' < <(on_head drover fabric show --json n2)
    prints '[]' jq -c . < <(on_head drover fabric show --json --problems)
    run -1 as_user user1 drover fabric show
}

@test "fabric test goes round a ring on every network, and draws it" {
    measure 'n[1-3]' --json --plot "$PWD/plot.svg" >results
    prints '["data","ib","mgmt","six"]' jq -c 'map(.network) | unique' results
    prints '["n1 n2","n2 n3","n3 n1"]' jq -c 'map("\(.from) \(.to)") | unique' results
    prints 24 jq 'map(select(.latency_us > 0 and .gbps > 0 and .error == null)) | length' results
    prints 24 grep -c '<title>n. to n., ' plot.svg
}

@test "fabric test names the node whose link is slow" {
    local shape='root tbf rate 30mbit burst 32k latency 1s'
    # shellcheck disable=SC2086 # words for tc
    on_head drover exec n3 -- tc qdisc add dev eth1 $shape
    # shellcheck disable=SC2086
    on_head tc qdisc add dev port2-1 $shape
    run -0 measure 'n[2-4]' --network data --plot "$PWD/plot.svg"
    on_head drover exec n3 -- tc qdisc delete dev eth1 root
    on_head tc qdisc delete dev port2-1 root
    [[ $output == *"slow link: n3 on data, in and out, over tcp: "* ]]
    grep -q 'slow link: n3 on data' plot.svg
}

@test "a link that is down makes its node unhealthy, and fails the test" {
    lab fault link-down n4 --card eth1
    run -1 on_head drover node check n4
    [[ $(node_field n4 reason) == *"eth1: no link"* ]]
    run -1 measure @all --network data
    [[ $output == *"n4: eth1: no link"* ]]
    prints '"n4"' jq '.[].node' < <(on_head drover fabric show --json --problems)
    lab fault link-up n4 --card eth1
    wait_until 30 on_head drover node check n4
}

@test "a link below min_gbps keeps jobs off its node, and a corrected figure holds at once" {
    sed 's/min_gbps: 10\b/min_gbps: 25/' "$LAB/cluster.yaml" >faster.yaml
    on_head drover apply "$PWD/faster.yaml"
    wait_until 30 eval '! on_head drover node check n1'
    [[ $(node_field n1 reason) == *"eth1: 10 Gbit/s, expected 25"* ]]
    prints false node_field n1 stale
    on_head drover apply "$LAB/cluster.yaml"
    wait_until 30 on_head drover node check @all
}

@test "wrong use is refused with the remedy" {
    run -1 on_head drover fabric test n1
    [[ $output == *"no two of these nodes"*"fabric show"* ]]
    run -1 on_head drover fabric test @all --over verbs
    run -2 on_head drover fabric test @all --sizes 8,1G
    run -2 on_head drover fabric test @all --over udp
    run -1 on_head drover fabric test @all --plot /no/such/folder/plot.svg
    run -1 lab fault link-down n1 --card eth9
    [[ $output == *"name one of: eth0 eth1 eth2 ib0"* ]]
    run -2 lab fault power-off n1 --card eth1
}
