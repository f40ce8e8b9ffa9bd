/* Docking on the NVML stub's GPUs. Every rank opens one, even the coordinator, which never launches a kernel. */
#include "planted.h"

int main(void) {
    planted_init();
    gpu_use(rank);
    double *scores = calloc(ranks, sizeof(double));
    while (next_step()) {
        int ligand = step;
        MPI_Bcast(&ligand, 1, MPI_INT, 0, MPI_COMM_WORLD);
        if (rank) gpu_kernel(20000);
        double score = crunch(0.2);
        MPI_Gather(&score, 1, MPI_DOUBLE, scores, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    free(scores);
    return MPI_Finalize();
}
