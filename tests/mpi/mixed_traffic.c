/* A bit of everything that a trace has to carry, on four ranks. Rank 1 is late for each step. */
#include <mpi.h>
#include <perfmpi.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
static int out[1000], in[1000], rank, size;

static void exchange(MPI_Comm half) {
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, place, done = 0;
    MPI_Request requests[2];
    MPI_Irecv(in, 1000, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &requests[0]);
    MPI_Isend(out, 10 + rank, MPI_INT, next, 1, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Sendrecv(out, 20, MPI_INT, previous, 2, in, 20, MPI_INT, next, 2, WORLD, MPI_STATUS_IGNORE);

    MPI_Comm_rank(half, &place);
    if (place == 0) {
        MPI_Send(out, 300, MPI_INT, 1, 3, half);
    } else {
        MPI_Irecv(in, 1000, MPI_INT, 0, MPI_ANY_TAG, half, &requests[0]);
        while (!done) {
            usleep(200);
            MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
        }
    }
    MPI_Bcast(out, 5, MPI_INT, 1, half);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Comm half, copy;
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Comm_dup(half, &copy);
    MPI_Request again;
    if (rank == 0) MPI_Send_init(out, 7, MPI_INT, 3, 4, WORLD, &again);
    if (rank == 3) MPI_Recv_init(in, 7, MPI_INT, 0, 4, WORLD, &again);
    for (int step = 0; step < 10; step++) {
        perfmpi_region_begin("work");
        usleep(rank == 1 ? 20000 : 1000);
        perfmpi_region_end();
        MPI_Allreduce(out, in, 100, MPI_INT, MPI_SUM, WORLD); /* all meet */
        perfmpi_region_begin("exchange");
        exchange(step % 2 ? half : copy);
        perfmpi_region_end();
        if (rank % 3 == 0) {
            MPI_Start(&again);
            MPI_Wait(&again, MPI_STATUS_IGNORE);
        }
        perfmpi_value("loss", 1.0 / (step + 1));
        perfmpi_step();
    }
    MPI_Gather(out, 2, MPI_INT, in, 2, MPI_INT, 2, WORLD);
    MPI_Request request;
    MPI_Iallreduce(out, in, 3, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
