#!/usr/bin/env bats
# The lab itself, with the process backend.
# shellcheck disable=SC2016,SC2030,SC2031 # the lab's shells expand these; a test may set its own LAB

load ../helpers

setup_file() {
    # Closed, as a folder from mktemp is, and with a path too long for a socket's address.
    mkdir -m 700 "$BATS_FILE_TMPDIR/closed"
    LAB="$BATS_FILE_TMPDIR/closed/a lab, $(printf 'x%.0s' {1..110})"
    export LAB
    lab_up --backend process --nodes 2 --cores 6 --memory 3G --gpus 2
}

teardown_file() { lab_down; }

setup() { cd "$BATS_TEST_TMPDIR" || return; }

teardown() {
    lab_logs_if_failed
    drover lab down --dir "$BATS_TEST_TMPDIR/own"
}

own_lab() { LAB=$BATS_TEST_TMPDIR/own; }

on_node() { on_head drover exec "$1" -- sh -c "$2"; }

agent_is_not() {
    local now
    now=$(on_node "$1" 'pgrep -x drover-agent') && [[ $now != "$2" ]]
}

write_site() {
    cat >site.yaml <<'END'
version: 1
networks:
  mgmt: {subnet: 192.168.5.0/24, head: 192.168.5.254, boot: true}
  data: {subnet: 192.168.6.0/24, mtu: 9000}
  fast: {subnet: 192.168.7.0/24, type: infiniband}
profiles:
  base:
    image: rocky
    hardware: {cores: 128, memory: 1T}
    mounts: {/home: {source: "192.168.5.9:/home", type: nfs4}}
    power: {type: ipmi, password_file: absent}
nodes:
  c[01-20]:
    profiles: [base]
    interfaces:
      eno1: {network: mgmt, address: 192.168.5.1}
      eno2: {network: data, address: 192.168.6.1}
      ib0: {network: fast, address: 192.168.7.1}
  # With the first address that the lab would make up.
  login1: {interfaces: {eno1: {network: mgmt, address: 192.168.5.99, mac: '02:d0:00:00:00:01'}}}
END
}

@test "nodes have the hardware asked for, and their own names and addresses" {
    prints '[6,3072,2]' jq -c '.[1] | [.cores, .memory_mib, .gpus]' < <(on_head drover node list --json)
    prints 'n2: n2' on_node n2 hostname
    run -0 on_node n2 'ip -brief address'
    [[ $output == *10.10.1.2/16* && $output != *10.10.1.1/* ]]
    drover check "$LAB/cluster.yaml"
}

@test "exec passes on stdin, the environment, the folder and the exit status" {
    echo later >made-later
    MARK=kept run -7 on_head sh -c 'cat - made-later; echo "$MARK"; exit 7' <<<input
    [[ $output == $'input\nlater\nkept' ]]
    run -127 on_head no-such-command
    run -1 as_user nobody-here true
}

@test "exec passes on signals" {
    drover lab exec --dir "$LAB" -- sh -c 'trap "exit 9" TERM; : >waiting; sleep 60 & wait' &>/dev/null &
    wait_until 20 test -e waiting
    kill -TERM $!
    wait $! || status=$?
    ((status == 9))
}

@test "the users have homes on the head and on nodes, and are not the host's" {
    prints "$(home_of user1)" as_user user1 pwd
    prints 'user2 labusers' as_user user2 id -Gn
    as_user user1 sh -c 'echo mine >"$HOME/note"'
    prints 'n1: mine' on_node n1 "setpriv --reuid user1 cat '$(home_of user1)/note'"
    run -1 as_user user2 touch "$(home_of user1)/note"
    run -1 grep -F "$LAB" /etc/passwd
    prints 700 stat -c %a "$BATS_FILE_TMPDIR/closed"
}

@test "a user made in the lab shows on its nodes, and stays out of the host" {
    on_head useradd --no-log-init --no-create-home --system made-in-lab
    prints 'n1: made-in-lab' on_node n1 'id -un made-in-lab'
    run -1 id made-in-lab
}

@test "there is no route out" {
    prints 10.10.0.0/16 on_head sh -c 'ip route | cut -d " " -f 1'
    prints '' on_head ip route show default
}

@test "a killed agent comes back in the same boot, and a power cycle is a new one" {
    local boot agent
    boot=$(node_field n1 boot_id)
    agent=$(on_node n1 'pgrep -x drover-agent')
    lab fault agent-kill n1
    wait_until 30 agent_is_not n1 "$agent"
    prints "$boot" node_field n1 boot_id

    on_node n1 'touch /run/mark'
    lab fault power-off n1
    run -1 lab fault agent-kill n1
    lab fault power-on n1
    wait_until 30 on_node n1 'test ! -e /run/mark'
    [[ $(node_field n1 boot_id) != "$boot" ]]
}

@test "a pulled cable cuts a node off until it is put back" {
    # A node that hears the attempt refuses it.
    local knock="timeout 1 bash -c 'echo >/dev/tcp/10.10.1.2/9' 2>&1 | grep refused"
    wait_until 30 on_node n1 "$knock"
    lab fault link-down n2
    run ! on_node n1 "$knock"
    lab fault link-up n2
    wait_until 30 on_node n1 "$knock"
}

@test "the head can be killed and started" {
    lab fault head-kill
    run -1 on_head pgrep -x droverd
    run -1 on_head timeout 30 drover node wait --timeout 0 @all
    lab fault head-start
    on_head drover node wait --timeout 30 @all
}

@test "mistakes are refused, and the running lab is unharmed" {
    run -1 lab up --backend process
    [[ $output == *"already running"* ]]
    run -1 lab fault power-off n9
    [[ $output == *"unknown node 'n9'"* ]]
    run -2 lab fault power-off
    run -2 lab fault flood n1
    run -2 drover lab up --backend docker
    run -1 drover lab exec -- true
    [[ $output == *"no lab is running"* ]]
    echo precious >cluster.yaml
    run -1 drover lab up --backend process --dir .
    prints precious cat cluster.yaml
    on_head drover node wait --timeout 30 @all
}

@test "down leaves nothing, and a later up keeps the head's state" {
    own_lab
    lab_up --backend process --nodes 1
    on_head drover node drain n1 kept
    on_head setsid --fork bash -c 'exec -a "$0" sleep 600' "$LAB/daemon" &>/dev/null
    wait_until 20 pgrep -f "^$LAB/daemon"
    lab down
    # The supervisor, the nodes' inits and droverd all have the folder among their arguments.
    wait_until 5 finds_none pgrep -f "$LAB"
    run -1 grep -F "$LAB" /proc/self/mountinfo
    lab down
    lab_up --backend process --nodes 1
    prints kept node_field n1 drained
}

@test "a later up moves nodes to the image that it is given, and is not stopped by one it does not use" {
    own_lab
    mkdir -p bare/etc
    lab run --backend process --nodes 1 --image bare -- true
    touch bare/newer
    lab run --backend process --nodes 1 --image bare -- drover node list --json |
        jq -e '.[0].image == "default@2"'
    prints n1 lab run --backend process --nodes 1 -- srun hostname
}

@test "run gives the command's output and status, and keeps logs only on failure" {
    prints head drover lab run --backend process -- hostname
    [[ ! -e drover-lab ]]
    run -3 drover lab run --backend process --user user1 -- sh -c 'exit 3'
    [[ -s drover-lab/logs/droverd.log ]]
    run -1 drover lab exec -- true
}

@test "jobs see the project that holds the lab, but nothing else of a closed folder above it" {
    mkdir -m 700 closed
    mkdir -m 755 closed/project
    touch closed/private closed/project/input
    cd closed/project
    run -0 --separate-stderr drover lab run --backend process -- srun sh -c 'ls ..; cp input output'
    [[ $output == project && -e output ]]
}

@test "a site's file runs with stand-ins, which are listed" {
    own_lab
    write_site
    cp site.yaml before.yaml
    run -0 lab up --backend process --config site.yaml --only 'c[02-03]'
    [[ $output == *"made-up MAC"* && $output == *"c[01-20]: a plain link for ib0"* ]]
    [[ $output == *"the mount /home"* && $output == *"the BMC"* ]]
    cmp site.yaml before.yaml
    prints 128 node_field c02 cores
    node_is c01 down
    run -0 on_node c03 'ip address show eno2'
    [[ $output == *"mtu 9000"*192.168.6.3/24* ]]
    lab fault power-on c01
    on_head drover node wait --timeout 30 c01
}

@test "a failed up says where each node is stuck, and leaves no lab" {
    own_lab
    write_site
    sed -i 's|mounts: .*|mounts: {/mnt: {source: none, type: nosuchfs}}|' site.yaml
    # It lasts until its timeout, so a long one is only for a host that needs it.
    for seconds in 3 30; do
        run -1 lab up --backend process --config site.yaml --only c01 --timeout "$seconds"
        [[ $output != *nosuchfs* ]] || break
    done
    [[ $output == *"c01: "*nosuchfs* ]]
    run -1 lab exec -- true
}

@test "VMs are not started for an image with no kernel" {
    own_lab
    mkdir -p bare/etc
    run -1 lab up --image bare
    [[ $output == *"drover lab: error: "*default*"no kernel"* ]]
    [[ ! -e $LAB/logs/n1.console ]]
}
