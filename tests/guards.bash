# Checks that hold for both of the lab's backends.
# shellcheck disable=SC2016 # the jobs' shells expand these

# Tries the path itself, and the ways round through /proc to the root and descriptors of each of
# root's processes.
agent_files_are_closed() {
    on_head drover exec "$1" -- sh -c 'test -s /proc/1/root/run/drover-agent/key.der'
    prints tried as_user user1 srun --nodelist="$1" sh -c '
        exec 2>/dev/null
        for root in "" /proc/[0-9]*/root; do
            ls "$root/run/drover-agent/" && echo "listed through $root"
            wc -c "$root/run/drover-agent/key.der"
        done
        for pid in $(pgrep -u root "^drover-"); do
            ls "/proc/$pid/fd/" && echo "listed the descriptors of $pid"
        done
        ls -l /proc/self/fd/ | grep drover-agent
        echo tried'
}
