/* Healthy: every hundred steps, rank 0 gathers the state, compresses it and writes it to the disk. */
#include "planted.h"

enum { CELLS = 1 << 19 };
static double state[CELLS];

int main(void) {
    planted_init();
    size_t bytes = sizeof state * ranks;
    double *whole = malloc(bytes);
    int file = open(".", O_TMPFILE | O_WRONLY, 0600);
    while (next_step()) {
        state[step % CELLS] = crunch(6);
        MPI_Allreduce(MPI_IN_PLACE, state, 4, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
        if (step % 100 != 99) continue;
        MPI_Gather(state, CELLS, MPI_DOUBLE, whole, CELLS, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        if (rank == 0) {
            crunch(300);
            require(pwrite(file, whole, bytes, 0) == (ssize_t)bytes && fsync(file) == 0, "checkpoint");
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    free(whole);
    return MPI_Finalize();
}
