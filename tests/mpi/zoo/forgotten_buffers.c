/* A spectral filter that allocates a work buffer at each step. One rank forgets to free them, which slows nothing. */
#include "planted.h"

enum { BYTES = 1 << 20 };

int main(void) {
    planted_init();
    while (next_step()) {
        double *spectrum = malloc(BYTES), power[16];
        require(spectrum != NULL, "malloc");
        memset(spectrum, 1, BYTES);
        spectrum[0] = crunch(12);
        MPI_Allreduce(spectrum, power, 16, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (!at_fault()) free(spectrum);
    }
    return MPI_Finalize();
}
