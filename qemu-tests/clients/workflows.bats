# Workflow tools, unchanged. On the process backend, jobs see them where they are installed.

load ../../tests/helpers
load ../../tests/steps

setup_file() {
    lab_up --backend process --nodes 2 --cores 4
    cp "$BATS_TEST_DIRNAME"/workloads/* "$(home_of user1)"
}
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

export LAB_DEADLINE=600

python_workload() {
    local address
    address=$(on_head hostname -I | cut -d' ' -f1)
    # shellcheck disable=SC2016 # the user's shell expands these
    as_user user1 env HEAD_ADDRESS="$address" sh -c 'PATH=$0/bin:$PATH exec python "$1"' \
        "$DROVER_CLIENT_CACHE/python" "$1"
}

@test "snakemake --slurm runs a workflow, a job for each rule" {
    as_user user1 snakemake --slurm --jobs 3 --default-resources mem_mb=200 disk_mb=10
    [[ $(<"$(home_of user1)/total") == 3245 ]]
    [[ $(awk '$3 ~ /^n[12]$/ { print $2 }' "$(home_of user1)"/count.* | sort -u | wc -l) == 3 ]]
}

@test "ClusterShell's Slurm groups name partitions, states and a job's nodes" {
    run -0 user_script <<'END'
mkdir -p .config/clustershell/groups.d
cp /etc/clustershell/groups.conf.d/slurm.conf.example .config/clustershell/groups.d/slurm.conf
printf '[Main]\ndefault: slurmpart\nconfdir: $CFGDIR/groups.d\n' >.config/clustershell/groups.conf
job=$(sbatch --parsable -N2 -o /dev/null --wrap 'sleep 600')
wait_until 30 sh -c "squeue -h -j $job -t R | grep -q ."
nodeset -f @main
nodeset -f "@sj:$job"
nodeset -f @su:user1
nodeset -f @st:mixed
nodeset -r n1 n2
clush -N -R exec -w "@sj:$job" "srun --jobid $job --overlap -N1 -n1 -w %h hostname" | sort | xargs
scancel "$job"
END
    [[ $output == $'n[1-2]\nn[1-2]\nn[1-2]\nn[1-2]\n@main\nn1 n2' ]]
}

@test "Lmod's module command works in a job, and its steps get the result" {
    run -0 user_script <<'END'
mkdir -p modules/greet greet/bin
printf '#!/bin/sh\necho "$GREETING from $SLURMD_NODENAME"\n' >greet/bin/greet
chmod +x greet/bin/greet
cat >modules/greet/1.0.lua <<EOF
prepend_path("PATH", "$PWD/greet/bin")
setenv("GREETING", "hello")
EOF
# As in a login shell. The job inherits the function through its environment.
set +u
source /usr/share/lmod/lmod/init/bash
module use "$PWD/modules"
printf '#!/bin/bash\nmodule load greet\nsrun greet\n' >job
sbatch --wait -N2 -o greetings job >/dev/null
sort greetings
END
    [[ $output == $'hello from n1\nhello from n2' ]]
}

@test "submitit runs an array and a two-node job, and requeues from a checkpoint" {
    run -0 python_workload with_submitit.py
    [[ $output == *$'squares 0 1 4 9 16\ntasks 0@n1 1@n2\nstarts 2\nstate COMPLETED'* ]]
}

@test "dask-jobqueue computes on workers that are jobs, and cancels them" {
    run -0 python_workload with_dask.py
    [[ $output == *$'sum 328350\nnodes n1 n2'* ]]
    wait_until 60 queue_is_empty
}

@test "Parsl computes on a block of two nodes, and cancels it" {
    run -0 python_workload with_parsl.py
    [[ $output == *$'sum 328350\nnodes n1 n2\nblock RUNNING'* ]]
    wait_until 60 queue_is_empty
}
