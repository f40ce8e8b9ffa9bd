/* Closes every descriptor, and writes its results to files that get their numbers. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    enum { FILES = 60 };
    char name[32];
    MPI_Init(&argc, &argv);
    usleep(600000);
    for (int file = 0; file < 1024; file++) close(file);
    for (int file = 0; file < FILES; file++) {
        sprintf(name, "result.%d", file);
        if (write(open(name, O_WRONLY | O_CREAT, 0644), "4", 1) != 1) _exit(1);
    }
    for (int round = 0; round < 20; round++) MPI_Barrier(MPI_COMM_SELF), usleep(100000);
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Comm_free(&copy);
    /* MPI has lost its descriptors too, and cannot be finalized. None of ours may have been closed meanwhile. */
    int is_whole = 1;
    for (int file = 0; file < FILES; file++) is_whole &= write(file, "2", 1) == 1;
    _exit(!is_whole);
}
