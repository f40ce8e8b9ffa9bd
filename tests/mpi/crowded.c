/* crowded spin|sleep: the ranks sleep for a while, or else the last one and a child of it spin. All print their ids. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SECONDS = 4 };

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int spins = rank == size - 1 && !strcmp(argv[1], "spin");
    int is_child = spins && fork() == 0;
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (time_t end = time(NULL) + SECONDS; time(NULL) < end;)
        if (!spins) usleep(10000);
    if (is_child) _exit(0);
    wait(NULL);
    MPI_Finalize();
}
