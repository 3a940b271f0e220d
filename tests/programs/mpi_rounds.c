/* Adds up the ranks, plus one each, and prints the sum again and again until a file exists. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, sum, enough = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    while (!enough) {
        MPI_Allreduce(&(int){ rank + 1 }, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        if (rank == 0) {
            printf("sum %d\n", sum);
            fflush(stdout);
            enough = argc < 2 || access(argv[1], F_OK) == 0;
        }
        MPI_Bcast(&enough, 1, MPI_INT, 0, MPI_COMM_WORLD);
        sleep(1); /* which also keeps clear of MPICH 4.0's deadlock in MPI_Finalize */
    }
    MPI_Finalize();
    return 0;
}
