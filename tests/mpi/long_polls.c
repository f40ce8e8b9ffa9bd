/* Spins on a request whose polls sometimes do 20 ms of work, as those of a large nonblocking collective do.
 * Prints the seconds of that work. The work is a reduction that sleeps. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static double worked;

static void slow_sum(void *in, void *sum, int *count, MPI_Datatype *type) {
    worked -= MPI_Wtime();
    usleep(20000);
    worked += MPI_Wtime();
}

int main(void) {
    int rank, done, last_step, values[2] = {0};
    MPI_Op sum;
    MPI_Request requests[2];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Op_create(slow_sum, 1, &sum);
    for (int step = 0; step < 20; step++) {
        if (rank == 1) usleep(2000);
        MPI_Ireduce(&values[0], &values[1], 1, MPI_INT, sum, 0, MPI_COMM_WORLD, &requests[0]);
        if (rank == 1) {
            MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
            usleep(25000);
            MPI_Ssend(&step, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
            continue;
        }
        /* The poll that does the work finds this receive still open. */
        MPI_Irecv(&last_step, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[1]);
        do MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
        while (!done);
    }
    if (rank == 0) printf("%f\n", worked);
    return MPI_Finalize();
}
