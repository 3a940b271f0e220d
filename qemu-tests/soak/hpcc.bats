# The HPC Challenge suite, which includes Linpack, across two machines.

load ../../tests/helpers

setup_file() { lab_up --nodes 2 --cores 1; }
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

export LAB_DEADLINE=1800

# One problem of order 500, in blocks of 50, on a grid of 1 by 2. HPCC reads each line's first word.
hpcc_input() {
    printf '%s\n' title title HPL.out 8 1 500 1 50 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 \
        ptrans 0 0 0 0
}

@test "HPCC passes its residual checks" {
    home=$(home_of user1)
    # The default image has Open MPI, but neither HPCC nor a BLAS.
    cp /usr/bin/hpcc "$(ldd /usr/bin/hpcc | awk '/libblas/ { print $3 }')" "$home/"
    hpcc_input >"$home/hpccinf.txt"
    as_user user1 env LD_LIBRARY_PATH="$home" srun -N2 ./hpcc
    run -0 cat "$home/hpccoutf.txt"
    [[ $output == *$'\nSuccess=1\n'* && $output == *$'\nCommWorldProcs=2\n'* ]]
    [[ $output == *'||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)='*PASSED* ]]
    [[ $output == *$'\nMPIRandomAccess_Errors=0\n'* && $output != *FAILED* ]]
}
