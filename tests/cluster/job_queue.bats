# Arrays, dependencies, control of jobs, mail, and who may do what.
# shellcheck disable=SC2016

load ../jobs

setup_file() {
    cat >"$BATS_FILE_TMPDIR/mail" <<END
#!/bin/sh
echo "\$#|\$1|\$2|\$3|\$(grep -c '^Bcc')" >>"$BATS_FILE_TMPDIR/sent"
END
    chmod +x "$BATS_FILE_TMPDIR/mail"
    jobs_lab 2 4 <<END
partitions:
  main: {nodes: "n[1-2]", default: true}
  small: {nodes: n1, max_time: 10m, per_user: {submitted: 3}}
scheduler: {kill_wait: 1s, mail_command: ["$BATS_FILE_TMPDIR/mail"]}
END
}
teardown_file() { lab_down; }
teardown() { clear_queue; }

sorted() { "$@" | xargs -n1 | sort | xargs; }

@test "a waiting array of a million tasks is one job, and its tasks are controlled singly" {
    array=$(submit --hold --array=0-999999 --wrap 'echo $SLURM_ARRAY_TASK_ID >>single')
    prints "${array}_[0-999999]" listed "$array" %i
    user1 scancel "${array}_[10-999998]"
    user1 scontrol release "${array}_7"
    soon 7 written single
    soon "${array}_[0-6,8-9,999999]" on_head squeue --noheader --format=%i
    prints "${array}_[10-999998]" accounted "$array" JobID -X --state=CANCELLED --starttime=now-1hour --endtime=now
    [[ $(submit --hold --wrap true) == $((array + 3)) ]]
}

@test "an array keeps to its throttle, and its last task gets the array's id" {
    array=$(submit --array=1-5%2 --wrap "$(gated throttle); echo \$SLURM_JOB_ID >id\$SLURM_ARRAY_TASK_ID")
    soon "JobArrayTaskLimit None None" sorted listed "$array" %r
    user1 scontrol update "JobId=$array" ArrayTaskThrottle=3
    soon "PD R R R" sorted listed "$array" %t
    open_gate throttle
    soon "$array" written id5
    soon "$((array + 1))" written id1
}

@test "aftercorr lets each task follow its counterpart, ended before or after" {
    first=$(submit --array=1-4 --wrap "[ \$SLURM_ARRAY_TASK_ID -le 2 ] || $(gated corr)
        exit \$((SLURM_ARRAY_TASK_ID % 2))")
    soon "CD F R R" sorted listed "$first" %t
    second=$(submit --array=1-4 --dependency="aftercorr:$first" --wrap 'echo $SLURM_ARRAY_TASK_ID >>corr.out')
    soon 2 written corr.out
    soon DependencyNeverSatisfied listed "${second}_1" %r
    prints Dependency listed "${second}_4" %r
    open_gate corr
    soon "2 4" written corr.out
    soon DependencyNeverSatisfied listed "${second}_3" %r
}

@test "dependencies work on jobs that have ended, and unknown or circular ones are refused" {
    good=$(submit --wrap true)
    bad=$(submit --array=1-2 --wrap 'exit $((SLURM_ARRAY_TASK_ID - 1))')
    wait_until 30 queue_is_empty
    runs=$(submit -d "afterok:$good:${bad}_1,afternotok:$bad" --wrap true)
    either=$(submit -d "afterok:$bad?afterok:$good" --wrap true)
    doomed=$(submit -d "afterok:${bad}_2" --kill-on-invalid-dep=yes --wrap true)
    soon "COMPLETED COMPLETED CANCELLED" accounted "$runs,$either,$doomed" State -X

    run -1 submit -d afterok:999999 --wrap true
    [[ $output == *"there is no job 999999"* ]]
    delayed=$(submit -d "after:$good+60" --wrap true)
    last=$(submit -d "afterany:$delayed" --wrap true)
    run -1 user1 scontrol update "JobId=$delayed" "Dependency=afterok:$last"
    [[ $output == *"would wait for itself"* ]]
    user1 scontrol update "JobId=$delayed" Dependency=
    wait_until 30 job_is "$last" COMPLETED
}

@test "a waiting task may depend on another of its array, but not in a circle" {
    array=$(submit --hold --array=1-3 --wrap 'echo $SLURM_ARRAY_TASK_ID >>chain')
    user1 scontrol update "JobId=${array}_1" "Dependency=afterok:${array}_2"
    for circle in "$array" "${array}_1" "${array}_2"; do
        run -1 user1 scontrol update "JobId=${array}_2" "Dependency=afterok:$circle"
    done
    user1 scontrol update "JobId=${array}_2" "Dependency=afterok:${array}_3"
    user1 scontrol release "$array"
    soon "3 2 1" written chain
}

@test "singleton jobs run one after another" {
    for n in 1 2 3; do
        submit -J solo -d singleton --wrap "echo in$n >>solo; $(gated solo.go); echo out$n >>solo"
    done
    soon "Dependency Dependency None" sorted on_head squeue --noheader --format=%r
    open_gate solo.go
    soon "in1 out1 in2 out2 in3 out3" written solo
}

@test "a user's first singleton waits for the plain jobs of its name, also after a restart" {
    restart_head # which forgets that the user has had singletons
    plain=$(submit -J pair --wrap "$(gated pair.go); echo plain >>pair")
    other=$(submit -J other --hold --wrap true)
    wait_until 30 job_is "$plain" RUNNING
    single=$(submit -J pair -d singleton --wrap 'echo single >>pair')
    soon Dependency listed "$single" %r
    restart_head
    soon Dependency listed "$single" %r
    open_gate pair.go
    soon "plain single" written pair
    job_is "$other" PENDING
}

@test "a job waits for its begin time, and ends when it can no longer meet its deadline" {
    later=$(submit --begin=now+1hour --wrap true)
    soon BeginTime listed "$later" %r
    user1 scontrol update "JobId=$later" StartTime=now+1
    late=$(submit --hold --time=1 --deadline=now+64 --wrap true)
    soon "COMPLETED DEADLINE" accounted "$later,$late" State -X
    run -1 submit --time=10 --deadline=now+60 --wrap true
    [[ $output == *"could not end by its deadline"* ]]
}

@test "a job without a time limit gets the time until its deadline, and then times out" {
    job=$(submit -N2 --deadline=now+5 --wrap "srun sh -c '$(gated never)'")
    run ! user1 srun --deadline=now+5 sh -c "$(gated never)"
    soon "TIMEOUT TIMEOUT" accounted "$job,$((job + 1))" State -X
}

@test "a running job and an ended one can be requeued" {
    job=$(submit --wrap "echo run\$SLURM_RESTART_COUNT >>runs; $(gated requeue)")
    soon run written runs
    user1 scontrol requeuehold "$job"
    soon "PENDING JobHeldUser" listed "$job" "%T %r"
    open_gate requeue
    user1 scontrol release "$job"
    wait_until 30 job_is "$job" COMPLETED
    user1 scontrol requeue "$job"
    soon "REQUEUED COMPLETED COMPLETED" accounted "$job" State -X --duplicates
    prints "run run1 run2" written runs
}

@test "a task that is requeued by its own id mends its array, and tasks that never ran say so" {
    array=$(submit --array=1-2 --wrap 'test "$SLURM_RESTART_COUNT" || test $SLURM_ARRAY_TASK_ID = 2')
    wait_until 30 queue_is_empty
    user1 scontrol requeue "$(accounted "${array}_1" JobIDRaw -X)"
    next=$(submit -d "afterok:$array" --wrap true)
    wait_until 30 job_is "$next" COMPLETED

    array=$(submit --hold --array=1-3 --wrap true)
    user1 scancel "$array"
    run -1 user1 scontrol requeue "${array}_2"
    [[ $output == *"without having run"* ]]
}

@test "thousands of jobs are cancelled together, and none starts meanwhile" {
    first=$(submit --hold --wrap true)
    array=$(submit --array=1-2500 -d "afterany:$first" --wrap true)
    mapfile -t tasks < <(seq -f "${array}_%.0f" 2499)
    user1 scontrol update "JobId=$(IFS=, && echo "${tasks[*]}")" Comment=apart
    prints 2499 eval "on_head squeue --noheader --format=%k | grep -c apart"
    user1 scancel --me
    queue_is_empty
    prints 2500 eval "accounted $array NodeList -X | grep -o None | wc -l"
}

@test "what is too large is refused with its limit" {
    run -1 submit < <(echo '#!/bin/sh' && seq 700000)
    [[ $output == *"may have 4.0 MiB"* ]]
    run -1 submit -J "$(printf %01025d 0)" --wrap true
    [[ $output == *"name is too long: it may have 1024 bytes"* ]]
    run -1 submit -N1 -n513 --overcommit --wrap true
    [[ $output == *"at most 512"* ]]
}

@test "one step can be cancelled, and the step that waited for its cores then runs" {
    job=$(submit -n2 --wrap "srun sh -c 'touch first; $(gated never)' &
        $(gated first); srun true; wait")
    wait_until 30 test -e "$(home_of user1)/first"
    soon "RUNNING RUNNING RUNNING" accounted "$job" State
    user1 scancel "$job.0"
    soon "COMPLETED COMPLETED CANCELLED COMPLETED" accounted "$job" State
}

@test "an allocation ends with the salloc that owns it" {
    run user1 salloc sh -c 'echo $SLURM_JOB_ID >owned; srun true; kill -KILL $PPID'
    wait_until 30 job_is "$(written owned)" CANCELLED
}

@test "a hang-up frees salloc's nodes without waiting for its command, except under nohup" {
    run -129 user1 salloc sh -c "trap '' HUP; exec >&- 2>&-; kill -HUP \$PPID; $(gated hung-up)"
    wait_until 30 queue_is_empty
    open_gate hung-up
    prints n1 user1 nohup salloc -Q -w n1 sh -c 'kill -HUP $PPID $$; srun hostname' </dev/null
}

@test "only the owner and admins control a job, and an admin's hold and limits bind the owner" {
    job=$(submit --begin=now+1hour --time=10 --wrap true)
    for command in scancel "scontrol hold" "scontrol requeue" "scontrol write batch_script"; do
        # shellcheck disable=SC2086
        run -1 as_user user2 $command "$job"
        [[ $output == *"permission denied"* ]]
    done
    run -1 as_user user2 scancel --user=user1
    run ! on_head drover exec n1 -- /run/drover/bin/scancel "$job"
    [[ $output == *"permission denied"* ]]
    run -1 user1 scontrol update "JobId=$job" Nice=-5
    run -1 submit --nice=-5 --wrap true
    prints "PENDING BeginTime 10:00" listed "$job" "%T %r %l"

    on_head scontrol hold "$job"
    on_head scontrol update "JobId=$job" TimeLimit=20
    run -1 user1 scontrol release "$job"
    prints "JobHeldAdmin 20:00" listed "$job" "%r %l"
}

@test "an owner may give a job more time only while it waits, and within its partition's limit" {
    job=$(submit -p small --hold --time=1 --wrap "$(gated more-time)")
    user1 scontrol update "JobId=$job" TimeLimit=2
    run -1 user1 scontrol update "JobId=$job" TimeLimit=300-0
    run -1 user1 scontrol update "JobId=$job" TimeLimit=UNLIMITED
    user1 scontrol release "$job"
    wait_until 30 job_is "$job" RUNNING
    run -1 user1 scontrol update "JobId=$job" TimeLimit=3
    [[ $output == *"permission denied"* ]]
    prints 2:00 listed "$job" %l
}

@test "a user's limit of submitted jobs counts the tasks of arrays" {
    array=$(submit -p small --hold --array=1-3 --wrap true)
    run -1 submit -p small --wrap true
    [[ $output == *"may have 3 jobs in partition 'small'"* ]]
    user1 scancel "${array}_2"
    submit -p small --wrap true
}

@test "mail goes out once for an array, and a user's text is no header or option" {
    job=$(submit --mail-type=BEGIN,FAIL --mail-user=a@example.org -J $'x\nBcc: b' --wrap 'exit 3')
    soon 2 grep -c . "$BATS_FILE_TMPDIR/sent"
    array=$(submit --mail-type=END --array=1-3 --wrap true)
    soon 3 grep -c . "$BATS_FILE_TMPDIR/sent"
    run -0 sort "$BATS_FILE_TMPDIR/sent"
    [[ $output == *"3|-s|Slurm Job_id=$job Name=x?Bcc: b Began, "*"|a@example.org|0"* ]]
    [[ $output == *"Job_id=$job Name=x?Bcc: b Failed, "*"FAILED, ExitCode 3|a@example.org|0"* ]]
    [[ $output == *"Job_id=${array}_* Name=wrap Ended, COMPLETED, ExitCode 0|user1|0"* ]]

    run -0 submit --mail-type=END --mail-user=$'-oX,|true,/nowhere,a\nb,good@example.org' --wrap true
    [[ $(grep -c "is no mail address" <<<"$output") == 4 ]]
    wait_until 30 grep -q '^3|-s|.*|good@example.org|0$' "$BATS_FILE_TMPDIR/sent"
}
