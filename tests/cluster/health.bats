# The gate: a node that fails a check gets no job.

load ../jobs

# n1's checks fail while it has a file in $FLAGS. Only `quick` runs unasked within a test's time.
setup_file() {
    export FLAGS=$BATS_FILE_TMPDIR/flags POINT=$BATS_FILE_TMPDIR/point
    mkdir "$FLAGS" "$POINT"
    cat >"$FLAGS/check" <<END
#!/bin/sh
cd $FLAGS
test ! -e hang-\$1-\$DROVER_NODE || exec sleep 4242
test ! -e fail-\$1-\$DROVER_NODE || { echo first; echo "\$1 is broken" >&2; exit 3; }
END
    chmod +x "$FLAGS/check"
    cat >"$BATS_FILE_TMPDIR/cluster.yaml" <<END
version: 1
networks:
  mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}
nodes:
  n[1-2]:
    hardware: {cores: 2, memory: 1G}
    interfaces: {eth0: {network: mgmt, address: 10.10.1.1}}
    mounts:
      $POINT: {source: tmpfs, type: tmpfs}
      /no/such/share: {source: "server:/share", type: nfs4}
    checks:
      quick: {command: [$FLAGS/check, quick], every: 1s}
      rare: {command: [$FLAGS/check, rare], every: 1h, timeout: 77s}
      mounts: {timeout: 78s}
      absent: {command: [test, -w, /no/such/share/a]}
partitions:
  main: {nodes: "n[1-2]", default: true}
END
    lab_up --backend process --config "$BATS_FILE_TMPDIR/cluster.yaml" >"$FLAGS/up" 2>&1
}
teardown_file() { lab_down; }

teardown() {
    lab_logs_if_failed
    rm -f "$FLAGS"/{fail,hang}-*
    on_head drover apply "$LAB/cluster.yaml"
    wait_until 30 on_head drover node check --release @all
}

check_n1() { on_head drover node check n1; }

checks_of() { on_head drover node show --json "$1" | jq -c "[.checks[] | $2]"; }

# In the mount namespace of n1 itself.
on_n1() { on_head drover exec n1 -- nsenter --target 1 --mount "$@"; }

@test "a node that fails a check gets no job, keeps those that run, and returns by itself" {
    running=$(submit -w n1 --wrap "$(gated end)")
    wait_until 30 job_is "$running" RUNNING
    touch "$FLAGS/fail-quick-n1"
    wait_until 30 node_is n1 unhealthy
    prints "check 'quick' failed with status 3: quick is broken" node_field n1 reason
    waiting=$(submit -w n1 --wrap true)
    prints n2 user1 srun hostname
    job_is "$waiting" PENDING
    job_is "$running" RUNNING
    rm "$FLAGS/fail-quick-n1"
    wait_until 30 job_is "$waiting" COMPLETED
    node_is n1 ready
    open_gate end
}

@test "the checks come before a boot's first job" {
    lab fault power-off n1
    touch "$FLAGS/hang-rare-n1"
    lab fault power-on n1
    wait_until 30 on_head pgrep -f '^sleep 4242$'
    job=$(submit -w n1 --wrap true)
    soon true node_field n1 'reason | test("^running its checks: .*rare")'
    node_is n1 booting
    job_is "$job" PENDING
    rm "$FLAGS/hang-rare-n1"
    lab fault agent-kill n1
    wait_until 30 job_is "$job" COMPLETED
}

@test "node show lists each check, and node check runs them now" {
    touch "$FLAGS/fail-rare-n1"
    run -1 on_head drover node check @all
    [[ $output == *"n1: unhealthy: check 'rare' failed"*"n2: ready"*"1 node is not ready"* ]]
    prints '[["rare","failed",3600]]' checks_of n1 \
        'select(.state != "passed") | [.name, .state, .every_s]'
    prints '["hardware","mounts","clock"]' checks_of n2 \
        'select(.built_in and (.name | IN("hardware", "mounts", "clock"))) | .name'
    run -0 on_head drover node show n1
    [[ $output =~ rare\ +1h\ +failed\ .*rare\ is\ broken ]]
    run -1 user1 drover node check n1
}

@test "a command that hangs is killed at its timeout" {
    touch "$FLAGS/hang-rare-n1"
    apply_edited 's/77s/1s/'
    soon "check 'rare' did not finish within 1s" node_field n1 reason
    wait_until 30 finds_none on_head pgrep -f '^sleep 4242$'
}

@test "an apply adds, disables and removes checks at once, and makes no node stale" {
    apply_edited "s|$FLAGS/check, rare|/no/such/program|"
    wait_until 30 node_is n2 unhealthy
    [[ $(node_field n2 reason) == "check 'rare' failed: cannot run /no/such/program"* ]]
    prints false node_field n2 stale
    apply_edited "s|$FLAGS/check, rare\]|/no/such/program], enabled: false|; s/mounts: {timeout.*/clock: {enabled: false}/"
    wait_until 30 node_is n2 ready
    prints '[]' checks_of n2 'select(.name | IN("rare", "clock"))'
    run -1 apply_edited 's/mounts: {timeout/mount: {timeout/'
    [[ $output == *"the check 'mount' needs the key 'command'"*"have none: hardware, "* ]]
}

@test "a node that keeps flapping is held, through restarts, until it is resumed" {
    for round in 1 2 3 4; do
        touch "$FLAGS/fail-rare-n1"
        run -1 check_n1
        rm "$FLAGS/fail-rare-n1"
        run "-$((round == 4))" check_n1
    done
    [[ $output == *"flapping, held until 'drover node resume': check 'rare' failed"* ]]
    lab fault agent-kill n1
    restart_head
    wait_until 30 on_head drover exec n1 -- true
    run -1 check_n1
    prints '[["rare","passed"]]' checks_of n1 'select(.flapping) | [.name, .state]'
    on_head drover node resume n1
    wait_until 30 node_is n1 ready
}

@test "the lab skips a check of a mount that it has skipped" {
    grep -F "the check 'absent', which needs /no/such/share" "$FLAGS/up"
}

@test "a mount that has gone is named" {
    on_n1 umount "$POINT"
    run -1 check_n1
    on_n1 mount -t tmpfs tmpfs "$POINT"
    [[ $output == *"$POINT is not mounted"* ]]
}

@test "a mount that hangs is named, and holds up nothing else" {
    [[ -c /dev/fuse ]] || skip "this machine has no FUSE to make a mount hang with"
    # A FUSE mount whose server never reads its requests.
    touch "$FLAGS/hang-fuse"
    on_n1 sh -c "exec 4<>/dev/fuse
        mount -i -t fuse -o fd=4,rootmode=40000,user_id=0,group_id=0 silent $POINT
        touch $FLAGS/hang-mounted
        while test -e $FLAGS/hang-fuse; do sleep 0.1; done
        umount -cil $POINT" 3>&- &
    wait_until 30 test -e "$FLAGS/hang-mounted"
    apply_edited 's/78s/1s/'
    soon "the mount $POINT does not answer within 1s" node_field n1 reason
    touch "$FLAGS/fail-rare-n1"
    run -1 check_n1
    [[ $output == *"does not answer within 1s; check 'rare' failed"* ]]
    rm "$FLAGS/hang-fuse"
    wait $!
}
