# Which nodes a job gets on a mixed cluster of which most is switched off, and who goes first.

load ../jobs

setup_file() {
    cat >"$BATS_FILE_TMPDIR/cluster.yaml" <<'END'
version: 1
cluster: mixed
networks:
  mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}
nodes:
  thin[01-50]:
    hardware: {cores: 128, memory: 256G}
    interfaces: {eth0: {network: mgmt, address: 10.10.1.1}}
  large[1-4]:
    hardware: {cores: 128, memory: 512G}
    interfaces: {eth0: {network: mgmt, address: 10.10.2.1}}
  giant1:
    hardware: {cores: 128, memory: 2T}
    interfaces: {eth0: {network: mgmt, address: 10.10.3.1}}
partitions:
  main: {nodes: "thin[01-50],large[1-4]", exclusive: true, max_time: 24h}
  memory: {nodes: "large[1-4],giant1", exclusive: true}
  shared: {nodes: thin01, memory_per_core: proportional, per_user: {running: 1}}
accounts:
  physics: {users: [user1], quota: 1MSU}
  biology: {users: [user2], quota: 1MSU}
END
    lab_up --backend process --config "$BATS_FILE_TMPDIR/cluster.yaml" --only thin01
}
teardown_file() { lab_down; }
teardown() { clear_queue; }

would_use() { user1 sbatch --test-only "$@" --wrap true 2>&1; }

@test "--test-only names the smallest node that fits, also one that is off" {
    [[ $(would_use -p main) == *"128 processors on nodes thin01 in partition main" ]]
    [[ $(would_use -p main --mem=440GB) == *"on nodes large1 "* ]]
    [[ $(would_use -p memory --mem=1760GB) == *"on nodes giant1 "* ]]
}

@test "what could never run is refused, with the limit that it breaks" {
    run -1 would_use -p main --mem=1760GB
    [[ $output == *"the most in partition 'main' is 512"* ]]
    run -1 would_use -p main --time=25:00:00
    [[ $output == *"allows at most 1d"* ]]
    run -1 would_use -p main --gpus=1
    [[ $output == *"needs 1 GPU"* ]]
    run -1 would_use
    [[ $output == *"-p: main, memory, shared"* ]]
}

given() {
    local job
    job=$(submit -p shared "$@" --wrap true)
    wait_until 30 job_is "$job" COMPLETED
    accounted "$job" AllocTRES -X | grep -oE 'cpu=[0-9]+,mem=[0-9A-Z]+'
}

@test "proportional memory ties cores and memory together" {
    prints cpu=20,mem=40G given -n10 -c2
    prints cpu=20,mem=40G given -n2 --mem=40G
    prints cpu=40,mem=80G given --mem=80G
}

fair_share() { on_head sshare --noheader --parsable2 --all --format=User,FairShare | sed -n "s/^ *$1|//p"; }

priority() { on_head sprio --noheader --jobs="$1" --format=%Y; }

physics_has_used_more() { awk "BEGIN { exit !($(fair_share user1) < $(fair_share user2)) }"; }

@test "the account that used less goes first, and the other is told why" {
    submit -p main --time=10 --wrap "$(gated release)"
    earlier=$(submit -p main --time=10 --wrap true)
    later=$(as_user user2 sbatch --parsable -p main --time=10 --wrap 'sleep 600')
    wait_until 30 physics_has_used_more
    (($(priority "$later") > $(priority "$earlier")))
    soon "Resources Priority" listed "$earlier,$later" %r
    run -0 user1 drover job why "$earlier"
    [[ $output == *"has a better fair share"* ]]
    open_gate release
    wait_until 30 job_is "$later" RUNNING
    job_is "$earlier" PENDING
}

@test "a user's limit holds back that user alone" {
    submit -p shared --wrap 'sleep 600'
    second=$(submit -p shared --wrap true)
    prints thin01 as_user user2 srun -p shared hostname
    soon QOSMaxJobsPerUserLimit listed "$second" %r
}
