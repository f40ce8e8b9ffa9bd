/* Steps until the file argv[1] exists, or for ever. Each rank leaves its pid in `pid.RANK`. With argv[2], rank 0 hangs. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, is_told = 0;
    char draft[32], name[32];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; !is_told; step++) {
        if (step == 20) {
            sprintf(draft, "draft.%d", getpid());
            sprintf(name, "pid.%d", rank);
            FILE *file = fopen(draft, "w");
            fprintf(file, "%d", getpid());
            fclose(file);
            rename(draft, name);
        }
        usleep(10000);
        while (argc > 2 && rank == 0 && step == 20 && access(argv[1], F_OK) != 0) usleep(10000);
        is_told = argc > 1 && access(argv[1], F_OK) == 0;
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, &is_told, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
        /* Polls and sleeps, so that tests which run side by side keep their cores. */
        for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), !is_done;) usleep(500);
    }
    return MPI_Finalize();
}
