#!/usr/bin/env bats
# Earlier configurations, and going back to one.

load ../helpers

setup_file() { lab_up --backend process --nodes 1; }
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

@test "with only one revision there is nothing to go back to" {
    run -1 on_head drover config rollback
    [[ $output == *"is the first"* ]]
    run -1 on_head drover config show 9
    [[ $output == *"no revision 9"* ]]
}

@test "a rollback brings back the text and the files of that time, and shows no secret" {
    cd "$BATS_TEST_TMPDIR"
    sed 's|^    image: default|&\n    files: {/etc/motd: {source: motd}, /etc/key: {source: key, secret: true}}|' \
        "$LAB/cluster.yaml" >second.yaml
    echo welcome >motd
    echo hidden >key
    on_head drover apply "$PWD/second.yaml"
    echo goodbye >motd
    sed 's/^cluster: lab/cluster: renamed/' second.yaml >third.yaml
    on_head drover apply "$PWD/third.yaml"
    rm motd key
    prints welcome on_head drover config show 2 --file motd
    run -1 on_head drover config show --file key
    [[ $output != *hidden* ]]

    on_head drover config rollback --dry-run
    prints goodbye on_head drover config show --file motd
    on_head drover config rollback
    on_head drover config show | cmp - second.yaml
    prints welcome on_head drover config show --file motd
    on_head drover config history --json |
        jq -e 'map(.revision) == [1, 2, 3, 4] and .[3].in_force and .[3].applied_by == "root"'
    run -1 as_user user1 drover config history
}
