/* Healthy: frames pass through stages of about equal cost, one to a rank. */
#include "planted.h"

enum { PIXELS = 20000 };
static double frame[PIXELS];

int main(void) {
    planted_init();
    while (next_step()) {
        if (rank) MPI_Recv(frame, PIXELS, MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        frame[step % PIXELS] = crunch(step % 12 ? 4 + rank % 2 * 0.3 : 7);
        if (rank + 1 < ranks) MPI_Send(frame, PIXELS, MPI_DOUBLE, rank + 1, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
