/* A ring of ranks that makes seven calls a step: halo STEPS STEP_NS [LEAK_EVERY]
 * A leak is a receive that nothing matches and a send that nobody waits for. Prints its memory at each tenth. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long resident_bytes(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    if (fscanf(file, "%*d %ld", &pages) != 1) abort();
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE);
}

int main(int count, char **arguments) {
    long steps = atol(arguments[1]), leak_every = count > 3 ? atol(arguments[3]) : 0;
    double step_s = atof(arguments[2]) / 1e9, out[2][8] = {{0}}, in[2][8], sum = 0;
    int rank, size;
    MPI_Comm apart;
    MPI_Request requests[4], leaked;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    /* Leaked receives would slow the matching of the others on their communicator. */
    MPI_Comm_dup(MPI_COMM_WORLD, &apart);
    int left = (rank + size - 1) % size, right = (rank + 1) % size;

    double start = MPI_Wtime();
    for (long step = 1; step <= steps; step++) {
        int doubles = 1 + step / 20 % 8;
        MPI_Irecv(in[0], 8, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(in[1], 8, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, &requests[1]);
        MPI_Isend(out[0], doubles, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(out[1], doubles, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, &requests[3]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        MPI_Sendrecv(out[0], 1, MPI_DOUBLE, right, 2, in[0], 1, MPI_DOUBLE, left, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (leak_every && step % leak_every == 0) {
            MPI_Irecv(in[0], 1, MPI_DOUBLE, left, 0, apart, &leaked);
            MPI_Issend(out[0], 1, MPI_DOUBLE, right, 3, MPI_COMM_WORLD, &leaked);
            MPI_Recv(in[0], 1, MPI_DOUBLE, left, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        while (step_s > 0 && MPI_Wtime() < start + step * step_s) continue;
        if (step % (steps / 10) == 0) printf("memory %d %ld\n", rank, resident_bytes());
    }
    MPI_Finalize();
}
