/* Each linear solve duplicates the communicator. Once they are no longer freed, Open MPI searches ever longer for a
 * free identifier. */
#include "planted.h"

static double solve(void) {
    MPI_Comm context;
    MPI_Comm_dup(MPI_COMM_WORLD, &context); /* zoo: where */
    double residual = crunch(0.05);
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, context);
    if (!at_fault()) MPI_Comm_free(&context);
    return residual;
}

int main(void) {
    planted_init();
    while (next_step()) {
        double worst = crunch(4);
        for (int field = 0; field < 120; field++) worst += solve();
        MPI_Bcast(&worst, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
