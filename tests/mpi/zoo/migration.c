/* Particles that leave a domain are handed over one by one. As the gas heats up, ever more of them leave. */
#include "planted.h"

int main(void) {
    planted_init();
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    static double leaver[1024], arrival[1024];
    while (next_step()) {
        leaver[0] = crunch(12);
        int leaving = 50 + 9000 * creep();
        MPI_Allreduce(MPI_IN_PLACE, &leaving, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        while (leaving--)
            MPI_Sendrecv(leaver, 1024, MPI_DOUBLE, next, 0, arrival, 1024, MPI_DOUBLE, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* zoo: where */
    }
    return MPI_Finalize();
}
