# Apptainer, installed by an ordinary user in their home, on a node that is a VM.

load ../../tests/helpers
load ../../tests/steps

setup_file() {
    lab_up --nodes 1 --firmware direct
    cp -a "$DROVER_CLIENT_CACHE/apptainer" "$(home_of user1)/"
}
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

export LAB_DEADLINE=1800

@test "a job builds a container image, and its tasks run in it" {
    run -0 user_script <<'END'
mkdir -p root/{bin,etc}
cp /bin/busybox root/bin/
ln -s busybox root/bin/sh
echo contained >root/etc/mark
cat >job <<'EOF'
#!/bin/sh -e
PATH=$HOME/apptainer/bin:$PATH
apptainer build tiny.sif root
srun apptainer exec tiny.sif sh -c 'echo "task $SLURM_PROCID of $(busybox id -u): $(busybox cat /etc/mark)"'
EOF
trap 'sort out' EXIT
sbatch --wait -n2 -o out job
END
    uid=$(as_user user1 id -u)
    [[ $output == *"task 0 of $uid: contained"?"task 1 of $uid: contained"* ]]
}
