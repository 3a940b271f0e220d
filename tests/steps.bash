# Helpers for the tests of steps and MPI. Load them after helpers.bash.

TEST_PROGRAMS=$(dirname "${BASH_SOURCE[0]}")/programs

# Runs the script on its stdin as user1, who can use wait_until in it.
user_script() {
    as_user user1 bash -euo pipefail -c "$(declare -f wait_until; cat)" </dev/null
}

# Builds programs/mpi_check.c as ~user1/openmpi and ~user1/mpich.
build_mpi_programs() {
    local library
    for library in openmpi mpich; do
        "mpicc.$library" -D_GNU_SOURCE -fopenmp -o "$(home_of user1)/$library" \
            "$TEST_PROGRAMS/mpi_check.c"
    done
}

# mpi_agrees NODES RANKS_ON_EACH OUTPUT: whether mpi_check ran as one job of that shape.
mpi_agrees() {
    local size=$(($1 * $2)) pattern
    pattern="^rank [0-9]+ of $size on n[0-9]+ local $2 sum $((size * (size + 1) / 2)) "
    [[ $(grep -E "$pattern" <<<"$3" | cut -d' ' -f2 | sort -n) == "$(seq 0 $((size - 1)))" ]] &&
        [[ $(grep -E "$pattern" <<<"$3" | cut -d' ' -f6 | sort -u | wc -l) == "$1" ]]
}
