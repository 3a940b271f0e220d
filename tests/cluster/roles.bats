# Who may send what, and the audit log.
# shellcheck disable=SC2016

load ../jobs
load ../images
load ../probe

setup_file() {
    jobs_lab 2 4 <<'END'
  login1:
    role: login
    hardware: {cores: 1, memory: 4G}
    interfaces: {eth0: {network: mgmt, address: 10.10.2.1}}
partitions:
  main: {nodes: "n[1-2]", default: true}
scheduler: {lost_after: 1h, kill_wait: 1s}
END
    join_submit_host portal
}
teardown_file() { lab_down; }
teardown() {
    [[ ! ${PROBE_NODE:-} ]] || give_key_back "${PROBE_NODE##*-}"
    clear_queue
}

# busy USER NODE: sets JOB to one that runs there.
busy() {
    JOB=$(as_user "$1" env PRIVATE=hush sbatch --parsable -o /dev/null -w "$2" --wrap 'sleep 600 # hush')
    wait_until 30 job_is "$JOB" RUNNING
}

admitted() { awk -v role="$1" '$1 == role { print $2 }' <<<"$output" | sort | xargs; }

@test "every message is admitted from the roles that it declares, and from no other" {
    busy user1 n2
    take_key n2
    run -0 probe matrix "$(uid_of user1)" "$(uid_of user2)"
    prints "Enrol Hello SubmitHostHello SubmitHostJoin" admitted stranger
    prints "Enrol Forward Hello SubmitHostHello SubmitHostJoin" admitted submit-host
    prints "$(admitted node-for-user)" admitted submit-host-for-user
    prints "$(admitted node-for-root)" admitted submit-host-for-root
    [[ $(admitted admin) == *ConfigApply* && $(admitted node-for-user) == *Submit* ]]
    for role in user node node-for-user node-for-root; do
        [[ ! $(admitted "$role") =~ ConfigApply|NodeCall|NodeDrain|ImageImport|BackupTake|AuditList ]]
    done
    [[ ! $(admitted node-for-root) =~ Submit|JobControl|JobScriptGet|StepCreate ]]
}

@test "an empty message of any kind harms nothing, and each admin action is audited" {
    busy user1 n2
    take_key n2
    run -0 probe empty "$(uid_of user1)"
    [[ $(admitted action) == *NodeDrain* ]]
    on_head drover audit --json --last 1000 | jq -r '.[].request' | sort -u >"$BATS_TEST_TMPDIR/audited"
    prints "" comm -23 <(admitted action | xargs -n 1) "$BATS_TEST_TMPDIR/audited"
    prints 1 grep -c 'is serving from' "$LAB/logs/droverd.log"
    job_is "$JOB" RUNNING
}

@test "with its own key, a node cannot speak for another" {
    busy user1 n1
    boot=$(node_field n1 boot_id)
    take_key n2
    send node 0 JobResult "attempt { job: $JOB } batch { exit_code: 1 } node_failure: 'lie'"
    send node 0 JobSync "held { attempt { job: $JOB } }"
    run -1 send node 0 Enrol "node: 'n1'"
    run -1 send node 0 Hello "boot_id: 'another'"
    run -1 send stranger 0 Hello "boot_id: 'another'"
    run -1 send through-node "$(uid_of user1)" JobControl "filter { ids: '$JOB' }"
    [[ $output == *"has no job on n2"* ]]
    run -1 send through-node "$(uid_of user1)" JobScriptGet "job: $JOB"
    job_is "$JOB" RUNNING
    prints "$boot ready null" eval 'echo $(node_field n1 boot_id) $(node_field n1 state) $(node_field n1 drained)'
}

@test "a submit-only host is no node, and a node is no submit-only host" {
    busy user1 n1
    boot=$(node_field n1 boot_id)
    says 'not that of an enrolled node' send submit-host 0 Hello "protocol: 1 boot_id: '$boot'"
    run -1 send submit-host 0 Enrol "node: 'n1'"
    run -1 send stranger 0 SubmitHostHello ''
    says denied send through-submit-host "$(uid_of user2)" JobScriptGet "job: $JOB"
    says 'root on a submit host' send through-submit-host 0 JobControl "filter { ids: '$JOB' }"
    # A host and a node may come to have one name, but never one key.
    apply_edited 's/^  login1:$/  portal:\n    interfaces: {eth0: {network: mgmt, address: 10.10.3.1}}\n&/'
    says 'not that of an enrolled node' send submit-host 0 Hello "protocol: 1 boot_id: '$boot'"
    apply_edited ''
    take_key n2
    says 'not that of a submit host' eval 'PROBE_SUBMIT_HOST=$PROBE_NODE send submit-host 0 StatusGet ""'
    job_is "$JOB" RUNNING
    prints "$boot ready" eval 'echo $(node_field n1 boot_id) $(node_field n1 state)'
}

@test "with its own key, a node gets its own secrets and no other's" {
    echo hush >"$BATS_TEST_TMPDIR/key"
    apply_edited "s|^  login1:\$|&\n    files: {/etc/login.key: {source: key, secret: true}}|"
    take_key login1
    says 'path="/etc/login.key"' send node 0 FilesGet ''
    give_key_back login1
    take_key n2
    run -0 send node 0 FilesGet ''
    [[ $output == NodeFiles* && $output != *login.key* ]]
    run -1 send through-node 0 FilesGet ''
    run -1 send head "$(uid_of user1)" FilesGet ''
    run -1 grep -a hush "$LAB/logs/droverd.log" <(on_head drover audit --last 5)
}

@test "root on a node submits neither as root nor, outside a login node, as a user without a job" {
    local as_user2=(setpriv --reuid="$(uid_of user2)" --regid="$(uid_of user2)" --clear-groups)
    local sbatch=(/run/drover/bin/sbatch --hold --chdir=/ --wrap true)
    says 'root on a node is not an admin' on_head drover exec n1 -- "${sbatch[@]}"
    says 'root on a node is not an admin' on_head drover exec login1 -- "${sbatch[@]}"
    says 'has no job on n1' on_head drover exec n1 -- "${as_user2[@]}" "${sbatch[@]}"
    queue_is_empty
    says Submitted on_head drover exec login1 -- "${as_user2[@]}" "${sbatch[@]}"
    says Submitted as_user user2 srun -w n1 "${sbatch[@]}"
    says user2 on_head drover exec n1 -- /run/drover/bin/squeue
}

@test "a node cannot give a user's job a group that the user is not in" {
    local job
    job=$(on_head drover exec login1 -- setpriv --reuid="$(uid_of user2)" --regid=0 --clear-groups \
        /run/drover/bin/sbatch --parsable --hold --chdir=/ --wrap true)
    prints "$(on_head id -g user2)" listed "${job##* }" %G
}

@test "a user cannot read another's script or environment" {
    busy user1 n1
    user2=$(uid_of user2)
    says hush user1 scontrol write batch_script "$JOB" -
    says denied as_user user2 scontrol write batch_script "$JOB" -
    says denied as_user user2 srun -w n1 scontrol write batch_script "$JOB" -
    says 'env=(' send head "$(uid_of user1)" JobWait "job: $JOB"
    run -0 send head "$user2" JobWait "job: $JOB"
    [[ $output != *env=* ]]
    run -1 send head "$user2" StepCreate "job: $JOB resources {} program { argv: 'env' }"
    run -0 send head "$user2" JobList "steps: true estimate: true"
    [[ $output == *"job=$JOB"* && $output != *hush* ]]
    # The brackets keep grep from finding its own command line.
    prints "" as_user user2 srun -w n1 sh -c \
        'grep -rlsa "PRIVATE=hus[h]\|# hus[h]" /proc/[0-9]*/environ /run/drover/ /run/drover-agent --exclude-dir=bin; true'
}

@test "the audit log says who did what and how it went, and leaves out queries and users' work" {
    busy user1 n1
    first=$(on_head drover audit --json --last 1 | jq '.[0].id')
    on_head drover node drain n2 'loose "cable"'
    on_head drover node resume n2
    run ! on_head drover node drain n9 absent
    on_head drover exec n1 -- sh -c 'echo one; echo two'
    on_head scancel "$JOB"
    on_head squeue
    on_head srun true
    user1 sbatch --wait -o /dev/null --wrap true
    restart_head
    diff - <(on_head drover audit --json |
        jq -r ".[] | select(.id > $first) | [.user, .request, .detail, .error != null] | join(\" \")") <<END
root NodeDrain nodes="n2" reason="loose \"cable\"" false
root NodeDrain nodes="n2" resume=true false
root NodeDrain nodes="n9" reason="absent" true
root NodeCall node="n1" request=ExecStart{argv="sh","-c","echo one; echo two"} false
root JobControl filter={ids="$JOB"} action=CANCEL scope=STEPS false
END
    prints '[]' on_head drover audit --json --user user1
    says 'for admins' user1 drover audit
}
