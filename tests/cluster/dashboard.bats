#!/usr/bin/env bats
# The dashboard in headless Chromium, against a live lab. SCREENSHOTS=FOLDER keeps pictures of it.

load ../rollout
load ../browser

PAGE=http://127.0.0.1:7783/

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cat >site.yaml <<'END'
version: 1
cluster: north
networks: {mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}}
nodes:
  n[01-32]:
    hardware: {cores: 8}
    checks: {site: {command: [sh, /check], timeout: 10m, every: 1h}}
    interfaces: {eth0: {network: mgmt, address: 10.10.1.1}}
partitions: {main: {nodes: "n[01-32]", default: true, exclusive: true}}
accounts:
  physics: {users: [user1], quota: 2kSU}
  biology: {users: [user2], quota: 1kSU}
END
    cat >subnet <<'END'
SW 1 1 0x01 4x HDR - CA 11 1 0x11 ( 'leaf1' - 'n01 mlx5_0' )
SW 1 2 0x01 4x HDR - CA 12 1 0x12 ( 'leaf1' - 'n02 mlx5_0' )
SW 2 1 0x02 4x HDR - CA 13 1 0x13 ( 'leaf2' - 'n03 mlx5_0' )
SW 2 2 0x02 1x HDR - CA 14 1 0x14 ( 'leaf2' - 'n04 mlx5_0' )
SW 3 1 0x03 4x HDR - SW 1 8 0x01 ( 'spine1' - 'leaf1' )
SW 3 2 0x03 4x HDR - SW 2 8 0x02 ( 'spine1' - 'leaf2' )
END
    busybox_root
    lab_up --backend process --config site.yaml --image "$ROOT"
    on_head drover fabric scan --from "$PWD/subnet"
    on_head drover node drain n32 "replace DIMM B2"
    as_user user1 sbatch -J ocean -N16 -t 4:00:00 --wrap 'sleep 600'
    as_user user2 sbatch -J fold -N12 -t 2:00:00 --wrap 'sleep 600'
    as_user user1 sbatch -J climate -N24 -t 3:00:00 --wrap 'sleep 600'
    as_user user2 sbatch -J align -N8 -t 1:30:00 --wrap 'sleep 600'
    browser_start
}

teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

sign_in() {
    wait_until 30 shows '#sign-in' 'Sign in'
    type_into '#token' "$1"
    click '#sign-in button'
}

@test "the page shows nothing until it has a good token" {
    visit $PAGE
    sign_in wrong
    wait_until 30 shows '#refusal' 'the token is not known'
    run -1 shows body n01
    browser_errors
    sign_in "$(on_head drover token create)"
    wait_until 30 shows header '32 of 32 nodes ready'
}

@test "it shows the nodes, the queue, usage and bad links" {
    wait_until 30 shows '#legend' '31 ready'
    wait_until 30 shows '#attention' 'replace DIMM B2'
    wait_until 30 shows '#queue' '2 running, 2 waiting'
    wait_until 30 prints 2 evaluate 'document.querySelectorAll("#queue .track .hollow").length'
    wait_until 30 shows '#usage' 'of 2,000'
    wait_until 30 shows '#fabric' 'leaf2 port 2 n04 mlx5_0 port 1 it runs at 1x HDR'
}

@test "it follows a rollout, and colours the nodes by image" {
    next_version
    hold n20 && hold n21
    reimage --detach --max-unavailable 2 @main
    wait_until 60 prints 'n[20-21]' latest '.groups[] | select(.stage == "checking").nodes'
    wait_until 30 shows '#rollout' 'n[20-21] checking'
    wait_until 30 shows '#rollout' 'Rollout 1 to default@2'
    screenshot overview
    release '*'
    wait_until 60 shows '#rollout' '32 of 32 nodes done, 2 jobs on the old version'
    click '#colour option[value=image]'
    wait_until 30 shows '#legend' '32 default@2'
    click '#colour option[value=state]'
}

@test "a node opens with its boot and checks" {
    click '#grid button:nth-child(3)'
    wait_until 30 shows aside 'hardware'
    wait_until 30 shows aside 'n03'
    wait_until 30 shows aside 'passed'
    screenshot node
    click '#close'
}

@test "a job named <script> shows as text, without a reload" {
    as_user user1 sbatch -J '<script>window.ran = true</script><img src=x>' -t 1 --hold --wrap true
    on_head drover node drain n31 '<b>bold</b>'
    wait_until 30 shows '#queue' '<script>window.ran = true</script><img src=x>'
    wait_until 30 shows '#attention' '<b>bold</b>'
    prints false evaluate 'Boolean(window.ran || document.querySelector("main script, main img, main b"))'
}

@test "it loads nothing from elsewhere, and raises no error" {
    prints true evaluate 'performance.getEntriesByType("resource").every(({name}) => name.startsWith(origin))'
    prints "" browser_errors
}

@test "it says when the head is away, and recovers" {
    lab fault head-kill
    wait_until 30 shows '#link' 'out of date'
    lab fault head-start
    wait_until 60 shows '#link' 'live'
}

@test "it draws 10,000 nodes, and finds one" {
    sed 's/^nodes:/&\n  far[1-9968]: {image: other, interfaces: {eth0: {network: mgmt, address: 10.10.10.1}}}/' \
        "$LAB/cluster.yaml" >"$BATS_TEST_TMPDIR/large.yaml"
    on_head drover apply "$BATS_TEST_TMPDIR/large.yaml"
    wait_until 60 shows '#legend' '9,968 down'
    prints 10000 evaluate 'document.querySelector("#grid").childElementCount'
    screenshot large
    type_into '#filter' far9968
    wait_until 60 shows '#legend' '1 down'
    wait_until 30 shows '#grid' far9968
}
