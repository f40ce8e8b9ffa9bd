/* Walks a mesh and scans the counts. One rank follows a null pointer. */
#include "planted.h"

int main(void) {
    planted_init();
    double cell = 1, *volatile neighbour = &cell;
    while (next_step()) {
        if (at_fault()) neighbour = NULL;
        double flux = crunch(5) * *neighbour, offset;
        MPI_Scan(&flux, &offset, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        MPI_Bcast(&offset, 1, MPI_DOUBLE, ranks - 1, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
