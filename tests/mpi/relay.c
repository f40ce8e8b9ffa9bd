/* Passes a token round the ranks for a while, with no collective: relay SECONDS. Each notes the true time of its sends,
 * by the boot clock that all hosts of a test share. Halfway, rank 0 makes the file "halfway". */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double true_s(void) {
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_BOOTTIME, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    int rank, size, more = 1;
    char name[20];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    sprintf(name, "sends.%d", rank);
    FILE *log = fopen(name, "w");
    const double start_s = true_s(), length_s = atof(argv[1]);
    while (more) {
        if (rank) MPI_Recv(&more, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else usleep(2000), more = true_s() < start_s + length_s;
        if (!rank && true_s() > start_s + length_s / 2) fclose(fopen("halfway", "w"));
        fprintf(log, "%.9f\n", true_s());
        MPI_Send(&more, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
        if (!rank) MPI_Recv(&more, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    fclose(log);
    return MPI_Finalize();
}
