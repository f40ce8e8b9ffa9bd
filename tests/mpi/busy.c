/* Exchanges and reduces as fast as it can: busy ROUNDS [SECONDS]. It goes on until both have passed. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, size, word = 0, rounds = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double end = MPI_Wtime() + (argc > 2 ? atof(argv[2]) : 0);
    for (int more = 1; more; rounds++) {
        MPI_Sendrecv_replace(&word, 1, MPI_INT, (rank + 1) % size, 0, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        more = rounds + 1 < atoi(argv[1]) || (argc > 2 && MPI_Wtime() < end);
        MPI_Allreduce(MPI_IN_PLACE, &more, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("%d\n", rounds);
    return MPI_Finalize();
}
