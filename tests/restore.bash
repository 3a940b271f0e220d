# For tests of a head that is restored from $BACKUP. Load jobs.bash first.

# Another machine: it has the head's address and the backup, and nothing else.
replace_head() {
    lab fault head-kill
    rm -rf "$LAB/state"
    on_head drover restore "$BACKUP"
    lab fault head-start
}

# noting NAME: a job that notes each start in NAME, and lasts until the gate NAME.go opens.
noting() { echo "echo \${SLURM_ARRAY_TASK_ID:-up} >>$1; $(gated "$1.go")"; }
