# Helpers for the tests of files and services. Load helpers first.

# on NODE SCRIPT: prints what a shell in the node's image prints.
on() { on_head drover exec "$1" -- sh -c "$2" | sed "s/^$1: //"; }

services_field() { on_head drover services list --json "$1" | jq -r ".[0].$2"; }

# services_are NODE STATE IMAGE
services_are() { prints "$2 $3" services_field "$1" 'state + " " + .[0].image'; }

# apply_changed SED [OPTION]: applies the lab's configuration with that change, in place of earlier ones.
apply_changed() {
    sed "$1" "$LAB/cluster.yaml" >"$BATS_FILE_TMPDIR/changed.yaml"
    on_head drover apply "${@:2}" "$BATS_FILE_TMPDIR/changed.yaml"
}

has_booted_since() { [[ $(node_field "$1" boot_id) != "$2" ]] && node_is "$1" ready; }

# power_cycle NODE: returns when it is ready again.
power_cycle() {
    local before
    before=$(node_field "$1" boot_id)
    lab fault power-off "$1"
    lab fault power-on "$1"
    wait_until 400 has_booted_since "$1" "$before"
}

# hold_job USER NODE: prints the id of a job that runs there until it is cancelled.
hold_job() {
    local job
    job=$(as_user "$1" sbatch --parsable --nodelist="$2" --chdir=/ --output=/dev/null --wrap 'sleep 3000')
    wait_until 120 job_is "$job" RUNNING && echo "$job"
}
