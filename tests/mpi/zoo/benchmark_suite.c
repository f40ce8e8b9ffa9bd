/* Healthy: benchmarks one after another, each with its own calls and pace, and barriers around them. */
#include "planted.h"

enum { BENCHMARKS = 5, ROUNDS = 150 };
static double sent[64], received[64];

static void round_of(int benchmark) {
    int other = (rank + 1) % ranks;
    usleep(1000 << benchmark);
    if (benchmark == 0) MPI_Barrier(MPI_COMM_WORLD);
    if (benchmark == 1) MPI_Allgather(sent, 8, MPI_DOUBLE, received, 8, MPI_DOUBLE, MPI_COMM_WORLD);
    if (benchmark == 2) MPI_Alltoall(sent, 8, MPI_DOUBLE, received, 8, MPI_DOUBLE, MPI_COMM_WORLD);
    if (benchmark == 3) MPI_Sendrecv(sent, 8, MPI_DOUBLE, other, 0, received, 8, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (benchmark == 4) MPI_Allreduce(sent, received, 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int main(void) {
    planted_init();
    while (next_step()) {
        int benchmark = step % BENCHMARKS;
        for (int round = 0; round < ROUNDS << (BENCHMARKS - 1 - benchmark) / 2; round++) round_of(benchmark);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
