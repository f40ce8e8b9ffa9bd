/* A token goes round the workers' ring. When its first holder receives before sending, each waits for the one before.
 * Rank 0, which only gathers, is their victim. */
#include "planted.h"

int main(void) {
    planted_init();
    int next = rank + 1 < ranks ? rank + 1 : 1, previous = rank > 1 ? rank - 1 : ranks - 1;
    while (next_step()) {
        double token = crunch(4);
        if (rank) {
            int begins = rank == 1 && !fault_is_on();
            if (begins) MPI_Send(&token, 1, MPI_DOUBLE, next, 0, MPI_COMM_WORLD);
            MPI_Recv(&token, 1, MPI_DOUBLE, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* zoo: where */
            if (!begins) MPI_Send(&token, 1, MPI_DOUBLE, next, 0, MPI_COMM_WORLD);
        }
        MPI_Allreduce(MPI_IN_PLACE, &token, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
