/* Rank 0 begins so many receives or sends and waits for each in turn. Rank 1 is late: late_for_many COUNT [send] */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, count = atoi(argv[1]), sends = argc > 2, *words = calloc(count, sizeof *words);
    MPI_Request *requests = calloc(count, sizeof *requests);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        for (int at = 0; at < count; at++) {
            if (sends) MPI_Issend(&words[at], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[at]);
            else MPI_Irecv(&words[at], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[at]);
            /* Slowly enough for every call to be kept. */
            if (at % 500 == 0) usleep(5000);
        }
        MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
        for (int at = 0; at < count; at++) MPI_Wait(&requests[at], MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        usleep(500000);
        for (int at = 0; at < count; at++) {
            if (sends) MPI_Recv(&words[at], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            else MPI_Send(&words[at], 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
            if (at % 500 == 0) usleep(5000);
        }
    }
    return MPI_Finalize();
}
