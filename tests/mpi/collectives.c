/* Every collective on three ranks: blocking, nonblocking, and with the first argument "in-place" in that form.
 * Built with -DLARGE, it makes MPI 4's large-count calls, and its new ones.
 * Arguments that MPI ignores are null. */
#include <mpi.h>

#ifdef LARGE
#define FORM(name) MPI_##name##_c
typedef MPI_Count Count;
typedef MPI_Aint Offset;
#else
#define FORM(name) MPI_##name
typedef int Count, Offset;
#endif

#define BOTH(blocking, nonblocking, ...) \
    FORM(blocking)(__VA_ARGS__, MPI_COMM_WORLD); \
    FORM(nonblocking)(__VA_ARGS__, MPI_COMM_WORLD, &request); \
    MPI_Wait(&request, MPI_STATUS_IGNORE)

int main(int argc, char **argv) {
    static int out[100], in[100];
    int rank, in_place = argc > 1;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int root = rank == 1;
    const MPI_Datatype none = MPI_DATATYPE_NULL, types[] = {MPI_INT, MPI_INT, MPI_INT};
    const Count counts[] = {1, 2, 3}, mutual[] = {rank + 1, rank + 2, rank + 3};
    const Offset at[] = {0, 10, 20}, byte_at[] = {0, 40, 80};
#define UNLESS_IN_PLACE(where, buffer, count) \
    (in_place && (where) ? MPI_IN_PLACE : buffer), (in_place && (where) ? 0 : count), (in_place && (where) ? none : MPI_INT)
    void *source = in_place ? MPI_IN_PLACE : out;

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    BOTH(Bcast, Ibcast, out, 5, MPI_INT, 1);
    /* Root 0, because MPICH 4.0 crashes on an in-place reduction to any other. */
    BOTH(Reduce, Ireduce, rank ? out : source, in, 6, MPI_INT, MPI_SUM, 0);
    BOTH(Allreduce, Iallreduce, source, in, 100, MPI_INT, MPI_SUM);
    BOTH(Scan, Iscan, source, in, 7, MPI_INT, MPI_SUM);
    BOTH(Exscan, Iexscan, source, in, 8, MPI_INT, MPI_SUM);
    BOTH(Reduce_scatter, Ireduce_scatter, source, in, counts, MPI_INT, MPI_SUM);
    BOTH(Reduce_scatter_block, Ireduce_scatter_block, source, in, 4, MPI_INT, MPI_SUM);
    BOTH(Gather, Igather, UNLESS_IN_PLACE(root, out, 2), in, 2, root ? MPI_INT : none, 1);
    BOTH(Gatherv, Igatherv, UNLESS_IN_PLACE(root, out, rank + 1), in, root ? counts : 0, at, root ? MPI_INT : none, 1);
    BOTH(Scatter, Iscatter, out, 3, root ? MPI_INT : none, UNLESS_IN_PLACE(root, in, 3), 1);
    BOTH(Scatterv, Iscatterv, out, root ? counts : 0, at, root ? MPI_INT : none, UNLESS_IN_PLACE(root, in, rank + 1), 1);
    BOTH(Allgather, Iallgather, UNLESS_IN_PLACE(1, out, 9), in, 9, MPI_INT);
    BOTH(Allgatherv, Iallgatherv, UNLESS_IN_PLACE(1, out, rank + 1), in, counts, at, MPI_INT);
    BOTH(Alltoall, Ialltoall, UNLESS_IN_PLACE(1, out, 10), in, 10, MPI_INT);
    BOTH(Alltoallv, Ialltoallv, source, in_place ? 0 : mutual, at, in_place ? none : MPI_INT, in, mutual, at, MPI_INT);
    BOTH(Alltoallw, Ialltoallw, source, in_place ? 0 : mutual, byte_at, in_place ? 0 : types, in, mutual, byte_at, types);

    /* A line, whose ends have one neighbour each. */
    MPI_Comm line;
    MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){3}, (int[]){0}, 0, &line);
    FORM(Neighbor_allgather)(out, 2, MPI_INT, in, 2, MPI_INT, line);
    FORM(Neighbor_alltoall)(out, 3, MPI_INT, in, 3, MPI_INT, line);
#ifdef LARGE
    MPI_Allreduce_init_c(out, in, 25, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Isendrecv_c(out, 3, MPI_INT, (rank + 1) % 3, 0, in, 3, MPI_INT, (rank + 2) % 3, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
#endif
    return MPI_Finalize();
}
