/* On three ranks: an intercommunicator between rank 0 and ranks 1-2, and a star around rank 0.
 * Arguments that MPI ignores are null, or nonsense. */
#include <assert.h>
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, out[40] = {5}, in[40];
    MPI_Comm side, bridge, merged, star;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* Reversed, so that rank 2 leads its side. */
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, -rank, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank ? 0 : 2, 0, &bridge);
    const int root = rank == 2 ? MPI_ROOT : rank == 1 ? MPI_PROC_NULL : 0;
    MPI_Bcast(out, 3, MPI_INT, root, bridge);
    MPI_Reduce(out, in, 4, MPI_INT, MPI_SUM, root, bridge);
    if (rank == 0) MPI_Gatherv(0, 99, MPI_DATATYPE_NULL, in, (int[]){5, 5}, (int[]){0, 5}, MPI_INT, MPI_ROOT, bridge);
    if (rank != 0) MPI_Gatherv(out, 5, MPI_INT, 0, 0, 0, MPI_DATATYPE_NULL, 0, bridge);
    MPI_Allgather(out, 2, MPI_INT, in, 2, MPI_INT, bridge);
    if (rank == 0) MPI_Send(out, 6, MPI_INT, 1, 0, bridge);
    if (rank == 1) MPI_Recv(in, 40, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, bridge, MPI_STATUS_IGNORE);
    MPI_Intercomm_merge(bridge, rank == 0, &merged);
    if (rank == 2) MPI_Send(out, 7, MPI_INT, 2, 0, merged);
    if (rank == 0) MPI_Recv(in, 40, MPI_INT, 0, 0, merged, MPI_STATUS_IGNORE);

    const int degree = rank ? 1 : 2, *neighbours = rank ? (int[]){0} : (int[]){1, 2}, ones[] = {1, 1};
    const int counts[] = {rank ? rank : 1, 2}, at[] = {0, 10};
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, degree, neighbours, ones, degree, neighbours, ones, MPI_INFO_NULL, 0, &star);
    MPI_Neighbor_alltoallv(out, counts, at, MPI_INT, in, counts, at, MPI_INT, star);
    MPI_Ineighbor_allgather(out, 3, MPI_INT, in, 3, MPI_INT, star, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    assert(in[0] == 5);
    return MPI_Finalize();
}
