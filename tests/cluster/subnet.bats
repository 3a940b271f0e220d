#!/usr/bin/env bats
# InfiniBand's management, against ibsim and the OpenSM that the head runs.

load ../helpers

SIMULATED=LD_PRELOAD=/usr/lib/x86_64-linux-gnu/umad2sim/libumad2sim.so

# fat_tree [SLOW_NODE]: two spines, and three leaves that hold n1, n4, n7, n10; n2, n5 and so on.
fat_tree() {
    awk -v slow="${1:-0}" '
        function rate(node) { return node == slow ? "\"\" lid 0 1xEDR" : "\"\" lid 0 4xEDR" }
        BEGIN {
            for (n = 1; n <= 12; n++)
                printf "Hca 1 \"n%d mlx5_0\"\n[1] \"leaf%d\"[%d] # lid 0 lmc 0 %s\n\n",
                    n, (n - 1) % 3 + 1, int((n + 2) / 3), rate(n)
            for (l = 1; l <= 3; l++) {
                printf "Switch 8 \"leaf%d\"\n", l
                for (p = 1; p <= 4; p++)
                    printf "[%d] \"n%d mlx5_0\"[1] # %s\n", p, 3 * p + l - 3, rate(3 * p + l - 3)
                printf "[7] \"spine1\"[%d] # %s\n[8] \"spine2\"[%d] # %s\n\n", l, rate(-1), l, rate(-1)
            }
            for (s = 1; s <= 2; s++) {
                printf "Switch 8 \"spine%d\"\n", s
                for (l = 1; l <= 3; l++)
                    printf "[%d] \"leaf%d\"[%d] # %s\n", l, l, 6 + s, rate(-1)
                print ""
            }
        }'
}

# The simulator's library leaves a folder in the current one.
simulated() { on_head env -C "$BATS_FILE_TMPDIR" "$SIMULATED" "$@"; }

scan() { simulated drover fabric scan --json "$@"; }

scan_shows() { scan --dry-run | jq -e "$1"; }

tell_simulator() { echo "$1" >"$BATS_FILE_TMPDIR/console"; }

# apply_with PKEY
apply_with() {
    sed "s|^networks:|subnet_manager: [env, $SIMULATED, opensm, --sweep, 1]\n&\n  ib: \
{subnet: 10.30.0.0/16, type: infiniband, pkey: $1, service_level: 2}|" \
        "$LAB/cluster.yaml" >"$BATS_FILE_TMPDIR/with-ib.yaml"
    on_head drover apply "$BATS_FILE_TMPDIR/with-ib.yaml"
}

has_pkey() { simulated smpquery -D pkeys 0 | grep -q "$1"; }

none_is_completing() { prints "" on_head squeue --noheader --states=COMPLETING; }

# srun returns while its job still holds its nodes, which would move the next one.
nodes_of() {
    as_user user1 srun "$@" printenv SLURM_JOB_NODELIST | sort -u
    wait_until 30 none_is_completing
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    lab_up --backend process --nodes 12 --cores 1
    fat_tree 5 >fat-tree
    mkfifo console
    drover lab exec --dir "$LAB" -- ibsim -s "$PWD/fat-tree" <>console >ibsim.log 2>&1 3>&- &
    echo $! >ibsim.pid
    wait_until 30 grep -q 'Network simulator ready' ibsim.log
    apply_with 0x8010
}

teardown_file() {
    tell_simulator Quit
    lab_down
    wait "$(<"$BATS_FILE_TMPDIR/ibsim.pid")" || true
}

teardown() { lab_logs_if_failed; }

@test "the head's OpenSM gives out the networks' P_Keys, also after a change" {
    wait_until 60 has_pkey 0x8010
    apply_with 0x8020
    wait_until 60 has_pkey 0x8020
    run -0 on_head drover status
    [[ $output != *OpenSM* ]]
}

@test "a scan finds every link, and the one that is 1x" {
    wait_until 60 scan_shows '[.switches[], .adapters[] | .lid] | all'
    scan_shows '[.switches, .adapters, .links, .dead_links] | map(length) == [5, 12, 18, 0]'
    scan_shows '[.links[] | select(.slow) | [.a.name, .b.name, .gbps]] == [["leaf2", "n5 mlx5_0", 25]]'
    scan_shows '[.links[] | select(.gbps == 100)] | length == 17'
}

@test "ibnetdiscover's two listings of it give the same links" {
    local ends='[.links[] | [([.a, .b] | map([.name, .port]) | sort), .gbps, .slow]] | sort' option
    for option in --full --ports; do
        simulated ibnetdiscover "$option" >"$BATS_TEST_TMPDIR/listing"
        diff <(scan --dry-run | jq "$ends") \
            <(drover fabric scan --dry-run --json --from "$BATS_TEST_TMPDIR/listing" | jq "$ends")
    done
}

@test "after a scan, a job that fits under one leaf is put under one, also after a restart" {
    prints "n[1-4]" nodes_of -N4
    scan >/dev/null
    prints "n[1,4,7,10]" nodes_of -N4
    lab fault head-kill
    lab fault head-start
    on_head drover node wait @all
    prints "n[2,5,8,11]" nodes_of -N4 -w n5
}

@test "--switches waits for few enough leaves, until its time is up" {
    local holder picky
    holder=$(as_user user1 sbatch --parsable -t 60 -w 'n[1-3]' --wrap 'sleep 600')
    picky=$(as_user user1 sbatch --parsable -t 1 -N4 --switches=1@1-0 --wrap hostname)
    prints "n[4-5,7,10]" nodes_of -t 1 -N4 --switches=1@0:02
    job_is "$picky" PENDING
    on_head scancel "$holder"
    wait_until 60 job_is "$picky" COMPLETED
    prints "n[1,4,7,10]" on_head sacct -nXP -j "$picky" -o nodelist
}

@test "a scan finds an error counter" {
    tell_simulator 'PerformanceSet "leaf3"[2] PortCounters.SymbolErrorCounter=77'
    wait_until 60 scan_shows '[.links[].a | select(.errors.SymbolErrorCounter == 77) | [.name, .port]]
        == [["leaf3", 2]]'
    run -0 simulated drover fabric scan
    [[ $output == *"leaf3 port 2 to n6 mlx5_0 port 1: SymbolErrorCounter is 77"* ]]
}

@test "a dead link is reported until it is back" {
    tell_simulator 'Unlink "leaf3"[8]'
    wait_until 60 scan_shows '[.dead_links[] | [.a.name, .b.name] | sort] == [["leaf3", "spine2"]]'
    scan | jq -e '.links | length == 17'
    scan_shows '.dead_links | length == 1'
    scan --dry-run --forget | jq -e '.dead_links == []'
    tell_simulator 'ReLink "leaf3"[8]'
    wait_until 60 scan_shows '(.links | length) == 18 and .dead_links == []'
}

@test "an OpenSM that cannot start is named in the status" {
    sed -i 's/^subnet_manager:.*/subnet_manager: [env, -i, no-such-opensm]/' "$BATS_FILE_TMPDIR/with-ib.yaml"
    on_head drover apply "$BATS_FILE_TMPDIR/with-ib.yaml"
    wait_until 30 on_head sh -c 'drover status | grep "OpenSM is not running"'
}
