#!/usr/bin/env bats
# A new rack: three VMs that the head does not know, with BMCs, and with clocks that say 2001.

load ../tests/helpers
load ../tests/images
load ../tests/rack

setup_file() { lab_up --nodes 3 --discover --bmc --clock 2001-01-01 --image "$(tiny_image)"; }
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

has_mac() { [[ $(node_field "$1" mac) == ??:* ]]; }

@test "three unknown VMs, powered on in turn, get the names asked for and run a job" {
    local node
    prints '[null,null,null]' jq -c 'map(.mac)' < <(on_head drover node machines --json)
    on_head drover node discover n3,n1,n2
    for node in n3 n1 n2; do
        prints "$node: on" on_head drover power on "$node"
        wait_until 120 has_mac "$node"
    done
    LAB_DEADLINE=400 on_head drover node wait --timeout 390 @all
    # shellcheck disable=SC2016 # for the node's shell
    prints $'n1 LAB0001\nn2 LAB0002\nn3 LAB0003' sort < <(
        on_head srun -N3 sh -c 'echo "$(hostname) $(cat /sys/class/dmi/id/product_serial)"'
    )
    on_head drover doctor
}

@test "the head has recorded their serial numbers, UUIDs and cards" {
    prints LAB0002 machine_field n2 serial
    prints d0000001-0002-4003-8000-000000000002 machine_field n2 uuid
    wait_until 30 prints "eth0 $(node_field n2 mac)" machine_field n2 'cards[0]'
    says "Model     QEMU" on_head drover node show n2
}

@test "their clocks said 2001, and now follow the head" {
    wait_until 30 says "setting system clock to 2001-01-01" on_head drover node logs n1
    prints "n1: $(date -u +%Y)" on_head drover exec n1 -- date -u +%Y
}

@test "a shell is in the image, and a rescue shell beside the agent" {
    prints image on_head drover node shell n1 <<<'test -d /boot && echo image'
    prints archive on_head drover node shell --rescue n1 <<<'test -x /init && ls /boot 2>&- || echo archive'
}

@test "the serial console works both ways, for one admin at a time" {
    local seen=$BATS_TEST_TMPDIR/seen keys=$BATS_TEST_TMPDIR/keys console
    shows_greeting() {
        on_head drover exec n1 -- sh -c 'echo from-the-node >/dev/ttyS0'
        grep -q from-the-node "$seen"
    }
    joins_and_leaves() { printf '\035' | on_head drover node console n1; }
    mkfifo "$keys"
    on_head drover node console n1 <>"$keys" >"$seen" 2>&1 3>&- &
    console=$!
    wait_until 60 shows_greeting
    says "someone else has this console" on_head drover node console n1 </dev/null
    echo from-the-admin >"$keys"
    prints "n1: from-the-admin" on_head drover exec n1 -- head -n 1 /dev/ttyS0
    printf '\035' >"$keys"
    wait "$console"
    # The BMC is told that the session is over only after the command has returned.
    wait_until 60 joins_and_leaves
}

@test "a serial number finds its machine, whose last words outlive the power cut" {
    local boot
    boot=$(node_field n2 boot_id)
    on_head drover exec n2 -- sh -c 'echo last-words >/dev/kmsg'
    wait_until 30 says "kernel: last-words" on_head drover node logs n2
    on_head drover power off @all
    on_head drover node forget n2
    on_head drover node assign n2 --serial lab0002
    on_head drover power on n2
    LAB_DEADLINE=300 on_head drover node wait --timeout 290 n2
    [[ $(node_field n2 boot_id) != "$boot" ]]
    prints serial machine_field n2 found_by
    wait_until 30 says "kernel: last-words" on_head drover node logs --boot -1 n2
}
