/* On two ranks: arguments that MPI ignores or has taken back, beyond those in collectives.c and point_to_point.c. */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, data[10] = {0}, inbox[10];
    MPI_Comm comm;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    /* Some MPIs accept an empty message of no type and some refuse it, but none may be asked for that type's size. */
    MPI_Send(0, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Waitall(0, 0, MPI_STATUSES_IGNORE);

    /* Two communicators that get the same handle, in opposite orders, each freed before its transfers end. */
    for (int order = 1; order >= -1; order -= 2) {
        MPI_Comm_split(MPI_COMM_WORLD, 0, order * rank, &comm);
        const int other = order > 0 ? 1 - rank : rank;
        MPI_Irecv(inbox, 10, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[0]);
        MPI_Isend(data, 1 + rank, MPI_INT, other, 0, comm, &requests[1]);
        MPI_Comm_free(&comm);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    /* A send whose request is freed still arrives. */
    MPI_Isend(data, 5, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, requests);
    MPI_Request_free(requests);
    MPI_Recv(inbox, 10, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
