/* Events go round a ring, and are polled for. One rank begins to send telemetry that its neighbour never asks for. */
#include "planted.h"

enum { EVENT, TELEMETRY, EVENTS = 100, TALKER = 2 };

int main(void) {
    planted_init();
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    while (next_step()) {
        double event = crunch(6);
        for (int i = 0; rank == TALKER && fault_is_on() && i < 20; i++)
            MPI_Send(&event, 1, MPI_DOUBLE, next, TELEMETRY, MPI_COMM_WORLD); /* zoo: where */
        for (int i = 0; i < EVENTS; i++) MPI_Send(&event, 1, MPI_DOUBLE, next, EVENT, MPI_COMM_WORLD);
        for (int handled = 0, waiting; handled < EVENTS; handled += waiting) {
            MPI_Iprobe(previous, EVENT, MPI_COMM_WORLD, &waiting, MPI_STATUS_IGNORE); /* zoo: where */
            if (waiting) MPI_Recv(&event, 1, MPI_DOUBLE, previous, EVENT, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* zoo: where */
        }
        MPI_Allreduce(MPI_IN_PLACE, &event, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
