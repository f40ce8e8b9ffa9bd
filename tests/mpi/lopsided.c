/* Rank 1 is late in each of 150 steps, which end in a nonblocking reduction. An empty one, before, may wait for nobody. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, word = 0;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 150; step++) {
        if (rank) usleep(20000);
        MPI_Allreduce(MPI_IN_PLACE, &word, 0, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        MPI_Iallreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
