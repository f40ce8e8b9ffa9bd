/* MPI 4's persistent collectives and partitioned messages, on two ranks. Each is started twice. */
#include <assert.h>
#include <mpi.h>

static void twice(MPI_Request *request) {
    for (int round = 0; round < 2; round++) MPI_Start(request), MPI_Wait(request, MPI_STATUS_IGNORE);
    MPI_Request_free(request);
}

int main(int argc, char **argv) {
    int rank, out[40] = {5}, in[40], arrived;
    MPI_Request request;
    MPI_Comm line;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){2}, (int[]){0}, 0, &line);
#ifdef PARTITIONED
    if (rank == 0) MPI_Psend_init(out, 4, 10, MPI_INT, 1, 7, line, MPI_INFO_NULL, &request);
    if (rank == 1) MPI_Precv_init(in, 4, 10, MPI_INT, 0, 7, line, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&request);
        if (rank == 0) MPI_Pready(0, request), MPI_Pready_range(1, 2, request), MPI_Pready_list(1, (int[]){3}, request);
        if (rank == 1) MPI_Parrived(request, 0, &arrived);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    assert(rank == 0 || in[0] == 5);
    MPI_Request_free(&request);
    (void)twice;
#else
    MPI_Barrier_init(line, MPI_INFO_NULL, &request), twice(&request);
    MPI_Bcast_init(out, 1, MPI_INT, 0, line, MPI_INFO_NULL, &request), twice(&request);
    MPI_Allreduce_init(out, in, 10, MPI_INT, MPI_SUM, line, MPI_INFO_NULL, &request), twice(&request);
    assert(in[0] == 10);
    MPI_Neighbor_alltoall_init(out, 20, MPI_INT, in, 20, MPI_INT, line, MPI_INFO_NULL, &request), twice(&request);
    (void)arrived;
#endif
    return MPI_Finalize();
}
