# Jobs through the loss of the head, of links and of nodes.
# shellcheck disable=SC2016

load jobs

setup_file() {
    jobs_lab 2 4 <<'END'
partitions:
  main: {nodes: "n[1-2]", default: true}
scheduler: {lost_after: 1h, kill_wait: 1s, first_job_id: 1000}
END
}
teardown_file() { lab_down; }
teardown() { clear_queue; }

apply_edited() {
    sed "$1" "$LAB/cluster.yaml" >"$BATS_TEST_TMPDIR/edited.yaml"
    on_head drover apply "$BATS_TEST_TMPDIR/edited.yaml"
}

@test "200 acknowledged jobs run once each through a SIGKILL of the head" {
    user1 bash -c 'for i in {1..200}; do
        sbatch --parsable -o /dev/null --wrap "echo \$SLURM_JOB_ID >>ran; sleep 0.05" || exit
    done' >"$BATS_TEST_TMPDIR/acknowledged"
    restart_head
    wait_until 120 queue_is_empty

    diff <(seq 1000 1199) "$BATS_TEST_TMPDIR/acknowledged"
    diff <(seq 1000 1199) <(sort -n "$(home_of user1)/ran")
    [[ $(on_head sacct -a -X -n -P -D --format=State | sort | uniq -c | xargs) == "200 COMPLETED" ]]
    [[ $(submit --wrap true) == 1200 ]]
}

@test "a job and its step end while the head is away, and are accounted" {
    job=$(submit -N2 --wrap "srun sh -c 'echo up >>began; $(gated away)'; echo over >over; exit 4")
    soon "up up" written began
    lab fault head-kill
    open_gate away
    soon over written over
    lab fault head-start
    soon "$job|FAILED|4:0 $job.batch|FAILED|4:0 $job.0|COMPLETED|0:0" \
        accounted "$job" JobID,State,ExitCode
}

@test "srun keeps its job through a restart, and a later step gets the next number" {
    user1 salloc -N2 sh -c "srun sh -c 'echo \$SLURM_JOB_ID >id; $(gated back)' &&
        srun -n1 printenv SLURM_STEP_ID >second" 3>&- &
    owner=$!
    wait_until 30 test -s "$(home_of user1)/id"
    restart_head
    open_gate back
    wait "$owner"
    prints 1 written second
    soon "COMPLETED COMPLETED COMPLETED" accounted "$(written id)" State
}

@test "holds, arrays and dependencies are the same after a restart" {
    failed=$(submit --wrap false)
    array=$(submit --array=1-4%1 --wrap "$(gated array); echo \$SLURM_ARRAY_TASK_ID >>tasks")
    user1 scontrol hold "${array}_3"
    next=$(submit --dependency="afterok:$array,afternotok:$failed" --wrap 'echo next >>tasks')
    soon RUNNING listed "${array}_1" %T
    wait_until 30 job_is "$failed" FAILED
    before=$(on_head squeue --format='%i %T %r %E')

    restart_head
    prints "$before" on_head squeue --format='%i %T %r %E'
    open_gate array
    soon "1 2 4" written tasks
    prints Dependency listed "$next" %r
    user1 scontrol release "$array"
    soon "1 2 4 3 next" written tasks
}

@test "a job on a node that lost power is requeued, or fails under --no-requeue" {
    again=$(submit -N2 --wrap "echo try\$SLURM_RESTART_COUNT >>tries; srun sh -c '$(gated power)'")
    once=$(submit --no-requeue -w n2 --wrap "$(gated never)")
    soon "RUNNING RUNNING" listed "$again,$once" %T
    soon try written tries

    lab fault power-off n2
    wait_until 30 node_is n2 down
    job_is "$once" RUNNING
    lab fault power-on n2
    wait_until 30 job_is "$once" NODE_FAIL
    soon "try try1" written tries
    open_gate power
    soon "NODE_FAIL COMPLETED" accounted "$again" State -X --duplicates
}

@test "a job cancelled while its node is away is ended when the node is back" {
    job=$(submit -w n1 --wrap "trap 'echo term >told; exit' TERM; echo up >told; $(gated never)")
    soon up written told
    lab fault link-down n1
    user1 scancel "$job"
    restart_head
    job_is "$job" COMPLETING
    lab fault link-up n1
    wait_until 60 job_is "$job" CANCELLED
    prints term written told
}

@test "a silent node's job is given up after lost_after, and killed when the node returns" {
    apply_edited 's/lost_after: 1h/lost_after: 1s/'
    job=$(submit --wrap "echo \$SLURMD_NODENAME >>places; exec 9>lock.\$SLURMD_NODENAME; flock 9
        $(gated silent)")
    soon n1 written places
    lab fault link-down n1
    lab fault agent-kill n1
    wait_until 60 prints "n1 n2" written places
    run ! flock --nonblock "$(home_of user1)/lock.n1" true

    lab fault link-up n1
    flock --timeout 60 "$(home_of user1)/lock.n1" true
    job_is "$job" RUNNING
    prints n1 user1 srun -w n1 hostname
}

@test "removing a node requeues its job, and leaves the others running" {
    moved=$(submit --wrap "echo \$SLURMD_NODENAME >>moved; $(gated removed)")
    stays=$(submit -w n2 --wrap "$(gated removed)")
    soon n1 written moved
    run -0 apply_edited 's/n\[1-2\]/n2/; s/10.10.1.1/10.10.1.2/; s/00:00:01/00:00:02/'
    [[ $output == *"removing node n1 requeues job $moved"* ]]
    soon "n1 n2" written moved
    open_gate removed
    soon COMPLETED accounted "$stays" State -X --duplicates
}
