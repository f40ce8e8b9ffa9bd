/* To be preloaded after perfmpi: rank 1 returns from MPI_Finalize well after rank 0, as on a busy machine. */
#include <mpi.h>
#include <unistd.h>

int MPI_Finalize(void) {
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int result = PMPI_Finalize();
    usleep(rank * 200000);
    return result;
}
