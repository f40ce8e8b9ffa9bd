/* Two solvers swap boundary patches. One begins to post receives for corrections that never come, and never cancels
 * them, so every patch is matched against them all. */
#include "planted.h"

enum { PATCH, CORRECTION, PATCHES = 600 };

int main(void) {
    planted_init();
    static double mine[16], theirs[16], correction;
    while (next_step()) {
        mine[0] = crunch(12);
        for (int i = 0; at_fault() && i < 16; i++) {
            MPI_Request forgotten;
            MPI_Irecv(&correction, 1, MPI_DOUBLE, rank ^ 1, CORRECTION, MPI_COMM_WORLD, &forgotten); /* zoo: where */
        }
        for (int i = 0; i < PATCHES; i++) {
            MPI_Request both[2];
            MPI_Irecv(theirs, 16, MPI_DOUBLE, rank ^ 1, PATCH, MPI_COMM_WORLD, &both[0]);
            MPI_Isend(mine, 16, MPI_DOUBLE, rank ^ 1, PATCH, MPI_COMM_WORLD, &both[1]);
            MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
        }
    }
    return MPI_Finalize();
}
