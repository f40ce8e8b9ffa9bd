/* One rank posts so many receives, and only then sends their messages: outstanding COUNT */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int count = atoi(argv[1]), sent[3] = {0}, (*received)[3] = calloc(count, sizeof sent);
    MPI_Request *requests = calloc(count, sizeof *requests);
    MPI_Init(&argc, &argv);
    for (int at = 0; at < count; at++) MPI_Irecv(received[at], 3, MPI_INT, 0, 7, MPI_COMM_WORLD, &requests[at]);
    for (int at = 0; at < count; at++) MPI_Send(sent, 2, MPI_INT, 0, 7, MPI_COMM_WORLD);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    return MPI_Finalize();
}
