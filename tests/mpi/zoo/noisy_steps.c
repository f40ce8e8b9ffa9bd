/* Healthy: an adaptive integrator, whose steps vary threefold from one to the next, and a little between ranks. */
#include "planted.h"

int main(void) {
    planted_init();
    uint64_t shared = 362436069, own = 521288629 + rank;
    while (next_step()) {
        double substeps = 6 + draw(&shared) % 13;
        if (draw(&shared) % 60 == 0) substeps *= 4;
        double error = crunch(substeps * (0.9 + draw(&own) % 200 / 1000.0));
        MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
