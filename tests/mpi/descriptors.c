/* Opens files until it may open no more, holds them for a while, and prints how many there were. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int files[1000], count = 0;
    MPI_Init(&argc, &argv);
    usleep(200000);
    while (count < 1000 && (files[count] = open("/dev/null", O_RDONLY)) >= 0) count++;
    for (int round = 0; round < 20; round++) MPI_Barrier(MPI_COMM_WORLD), usleep(30000);
    printf("%d\n", count);
    while (count) close(files[--count]);
    return MPI_Finalize();
}
