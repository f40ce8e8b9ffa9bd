/* Regions, steps and values, with detail paused for steps 10 to 19. The first argument names the outer region. */
#include <mpi.h>
#include <perfmpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    perfmpi_region_begin("before MPI_Init");
    MPI_Init(&argc, &argv);
    perfmpi_region_end();
    for (int step = 0; step < 30; step++) {
        MPI_Pcontrol(step < 10 || step >= 20);
        perfmpi_region_begin(argc > 1 ? argv[1] : "step");
        perfmpi_region_begin("exchange");
        MPI_Barrier(MPI_COMM_WORLD); /* the barrier */
        perfmpi_region_end();
        perfmpi_region_end();
        perfmpi_value("loss", 30 - step);
        perfmpi_step();
    }
    puts("done");
    return MPI_Finalize();
}
