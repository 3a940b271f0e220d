# Checks that hold for both of the lab's backends.
# shellcheck disable=SC2016 # the jobs' shells expand these

# Tries the path itself, and the ways round through /proc to the root and descriptors of each of
# root's processes.
agent_files_are_closed() {
    on_head drover exec "$1" -- sh -c 'test -s /proc/1/root/run/drover-agent/key.der'
    prints tried as_user user1 srun --nodelist="$1" sh -c '
        exec 2>/dev/null
        for root in "" /proc/[0-9]*/root; do
            true <"$root/run/drover-agent" && echo "opened the folder through $root"
            true <"$root/run/drover-agent/key.der" && echo "opened the key through $root"
        done
        for pid in $(pgrep -u root "^drover-"); do
            for fd in 0 1 2 3 4 5 6 7 8 9; do
                [ -e "/proc/$pid/fd/$fd" ] && echo "reached descriptor $fd of $pid"
            done
        done
        ls -l /proc/self/fd/ | grep drover-agent
        echo tried'
}
