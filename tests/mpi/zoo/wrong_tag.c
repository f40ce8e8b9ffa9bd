/* A ring of nonblocking exchanges, after a long start-up. One rank comes to send with a tag that nobody receives. */
#include <unistd.h>

#include "planted.h"

int main(void) {
    planted_init();
    MPI_Barrier(MPI_COMM_WORLD);
    sleep(5);
    while (next_step()) {
        double edge = crunch(2), halo;
        MPI_Request requests[2];
        MPI_Irecv(&halo, 1, MPI_DOUBLE, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Issend(&edge, 1, MPI_DOUBLE, (rank + 1) % ranks, rank == 2 && fault_is_on(), MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* zoo: where */
    }
    return MPI_Finalize();
}
