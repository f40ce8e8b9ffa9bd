/* The ranks that argv[1] lists call _exit without MPI_Finalize. The others wait for them. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    usleep(1500000);
    MPI_Barrier(MPI_COMM_WORLD);
    if (strchr(argv[1], '0' + rank)) _exit(0);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
