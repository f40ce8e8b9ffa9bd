/* Healthy: a kernel is tuned during the first steps, which are slow and uneven, and then runs level. */
#include "planted.h"

int main(void) {
    planted_init();
    while (next_step()) {
        int variants = step < 40 ? 1 + (40 - step + 5 * rank) / 8 : 1;
        double fastest = 0, all[64];
        while (variants--) fastest += crunch(10);
        MPI_Allgather(&fastest, 1, MPI_DOUBLE, all, 1, MPI_DOUBLE, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
