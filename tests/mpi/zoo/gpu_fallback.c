/* A lattice code on the NVML stub's GPUs. After an error, the last rank reopens the wrong device: rank 1's. */
#include "planted.h"

int main(void) {
    planted_init();
    gpu_use(rank);
    while (next_step()) {
        if (at_fault() && rank == ranks - 1) gpu_use(1);
        for (int parity = 0; parity < 2; parity++) {
            double norm = crunch(0.1);
            gpu_kernel(10000);
            MPI_Allreduce(MPI_IN_PLACE, &norm, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        }
    }
    return MPI_Finalize();
}
