/* The two passes and the transpose of a 2-D transform. Whatever slows it is in the network. */
#include "planted.h"

enum { BLOCK = 65536 };

int main(void) {
    planted_init();
    double *rows = calloc(BLOCK * ranks, sizeof(double)), *columns = calloc(BLOCK * ranks, sizeof(double));
    while (next_step()) {
        rows[0] = crunch(5);
        MPI_Alltoall(rows, BLOCK, MPI_DOUBLE, columns, BLOCK, MPI_DOUBLE, MPI_COMM_WORLD); /* zoo: where */
        columns[0] = crunch(5);
    }
    free(rows), free(columns);
    return MPI_Finalize();
}
