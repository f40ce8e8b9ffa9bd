/* Every one-sided transfer, on two ranks. Rank 1 comes late to each fence. */
#include <assert.h>
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, *base, out[20] = {5}, in[40];
    MPI_Win window;
    MPI_Request requests[4];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int other = 1 - rank;
    MPI_Win_allocate(4000, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 1, MPI_INT, other, 0, 1, MPI_INT, window);
    MPI_Put(out, 9, MPI_INT, MPI_PROC_NULL, 0, 9, MPI_INT, window);
    MPI_Get(in, 2, MPI_INT, other, 100, 2, MPI_INT, window);
    MPI_Accumulate(out, 3, MPI_INT, other, 200, 3, MPI_INT, MPI_SUM, window);
    if (rank) usleep(500000);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    assert(base[0] == 5);

    MPI_Win_lock(MPI_LOCK_SHARED, other, 0, window);
    MPI_Get_accumulate(out, 4, MPI_INT, in, 4, MPI_INT, other, 300, 4, MPI_INT, MPI_SUM, window);
    MPI_Get_accumulate(0, 0, MPI_DATATYPE_NULL, in + 4, 5, MPI_INT, other, 400, 5, MPI_INT, MPI_NO_OP, window);
    MPI_Fetch_and_op(out, in + 10, MPI_INT, other, 500, MPI_SUM, window);
    MPI_Fetch_and_op(out, in + 11, MPI_INT, other, 501, MPI_NO_OP, window);
    MPI_Compare_and_swap(out, out + 1, in + 12, MPI_INT, other, 502, window);
    MPI_Win_flush(other, window);
    MPI_Rput(out, 6, MPI_INT, other, 600, 6, MPI_INT, window, &requests[0]);
    MPI_Rget(in, 7, MPI_INT, other, 700, 7, MPI_INT, window, &requests[1]);
    MPI_Raccumulate(out, 8, MPI_INT, other, 800, 8, MPI_INT, MPI_SUM, window, &requests[2]);
    MPI_Rget_accumulate(out, 9, MPI_INT, in + 20, 9, MPI_INT, other, 900, 9, MPI_INT, MPI_SUM, window, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    MPI_Win_unlock(other, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
