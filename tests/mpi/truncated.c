/* Completes a receive that is too short in every way, ignoring statuses, and prints what comes of it. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank, data[10] = {0}, done, index, result;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int way = 0; way < 8; way++) {
        if (rank == 0) MPI_Send(data, 10, MPI_INT, 1, way, MPI_COMM_WORLD);
        if (rank == 0) continue;
        MPI_Probe(0, way, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        (way % 2 ? MPI_Recv_init : MPI_Irecv)(data, 1, MPI_INT, 0, way, MPI_COMM_WORLD, &request);
        if (way % 2) MPI_Start(&request);
        result = way < 2   ? MPI_Waitall(1, &request, MPI_STATUSES_IGNORE)
                 : way < 4 ? MPI_Waitsome(1, &request, &done, &index, MPI_STATUSES_IGNORE)
                 : way < 6 ? MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE)
                           : MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Error_class(result, &result);
        printf("%d: error %d, released %d\n", way, result, request == MPI_REQUEST_NULL);
    }
    return MPI_Finalize();
}
