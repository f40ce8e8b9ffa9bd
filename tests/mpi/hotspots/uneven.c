/* Rank 1 has four times the chemistry. Each rank prints the share of its time that each function took. */
#include <fcntl.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))
enum { CELLS = 20000, FILE_BYTES = 64 << 20 };
static volatile double cells[CELLS];

static inline __attribute__((always_inline)) void react(void) {
    for (int at = 0; at < CELLS; at++) cells[at] = exp(-cells[at]); /* inlined */
}

APART void chemistry(int rounds) {
    for (int round = 0; round < rounds; round++) react(); /* chemistry */
}

APART void transport(void) {
    for (int at = 0; at < 20 * CELLS; at++) cells[at % CELLS] = sqrt(cells[at % CELLS] + 1); /* transport */
}

APART void nap(void) {
    usleep(20000); /* nap */
    cells[0] = 0;
}

APART void read_zeros(void) {
    static char buffer[FILE_BYTES];
    int file = open("/dev/zero", O_RDONLY);
    if (read(file, buffer, sizeof buffer) < 0) abort(); /* kernel */
    close(file);
}

APART int agree(int stop) {
    MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD); /* agree */
    return stop;
}

int main(int count, char **words) {
    int rank;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char *mode = count > 2 ? words[2] : "";
    double began = MPI_Wtime(), in_chemistry = 0;
    if (rank == 0) fclose(fopen("started", "w"));
    do {
        double before = MPI_Wtime();
        chemistry(rank == 1 ? 40 : 10);
        in_chemistry += MPI_Wtime() - before;
        if (strcmp(mode, "naps") == 0) nap();
        if (strcmp(mode, "reads") == 0) read_zeros();
        transport();
    } while (!agree(MPI_Wtime() - began > atof(words[1]) || access("stop", F_OK) == 0));
    printf("%f\n", in_chemistry / (MPI_Wtime() - began));
    MPI_Finalize();
}
