/* leaks KIND STEPS: in each step of 10 ms, something piles up or only seems to. The ranks sleep, so any machine keeps the pace. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STEP_US = 10000, BLOCK = 200000, PAGE = 4096, CALLS_A_STEP = 5, HELD_BACK_EVERY = 100 };

static int rank, steps;
static void *volatile kept;

static void end_step(void) {
    usleep(STEP_US);
    MPI_Barrier(MPI_COMM_WORLD);
}

static char *mapped(int file) {
    if (ftruncate(file, (off_t)steps * BLOCK)) abort();
    return mmap(NULL, (size_t)steps * BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void fill_heap(void) {
    for (int step = 0; step < steps; step++, end_step()) kept = memset(malloc(BLOCK), 1, BLOCK);
}

static void read_mapped_file(void) {
    volatile char *data = mapped(open(".", O_TMPFILE | O_RDWR, 0600));
    for (int step = 0; step < steps; step++, end_step())
        for (int at = 0; at < BLOCK; at += PAGE) (void)data[(size_t)step * BLOCK + at];
}

static void fill_shared_memory(void) {
    char *data = mapped(memfd_create("segment", 0));
    for (int step = 0; step < steps; step++, end_step())
        if (rank == 1) memset(data + (size_t)step * BLOCK, 1, BLOCK);
}

/* Rank 1 takes half as long again as the others. Rank 0 may also have collectives of its own, which is no lead. */
static void run_ahead(int is_reduction, int is_held_back) {
    int value = 0, sum, is_told;
    for (int call = 1; call <= CALLS_A_STEP * steps; call++) {
        if (is_reduction) MPI_Reduce(&value, &sum, 1, MPI_INT, MPI_SUM, 1, MPI_COMM_WORLD); /* reduces */
        else MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD); /* broadcasts */
        if (rank == 0 && is_held_back) MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_SELF);
        if (call % HELD_BACK_EVERY == 0 && is_held_back) MPI_Barrier(MPI_COMM_WORLD);
        /* Polling lets MPI take in whatever has been sent. */
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &is_told, MPI_STATUS_IGNORE);
        usleep((rank == 1 ? 1.5 : 1) * STEP_US / CALLS_A_STEP);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void make_persistent_requests(int are_completed, int are_freed) {
    static int sent, received;
    for (int step = 0; step < steps; step++, end_step()) {
        MPI_Request request;
        MPI_Recv_init(&received, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request); /* prepares */
        MPI_Start(&request);
        if (!are_completed) continue;
        MPI_Send(&sent, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (are_freed) MPI_Request_free(&request);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char *kind = argv[1];
    steps = atoi(argv[2]);
    if (!strcmp(kind, "heap")) fill_heap();
    if (!strcmp(kind, "mapped-file")) read_mapped_file();
    if (!strcmp(kind, "shared-memory")) fill_shared_memory();
    if (!strcmp(kind, "broadcasts")) run_ahead(0, 0);
    if (!strcmp(kind, "reductions")) run_ahead(1, 0);
    if (!strcmp(kind, "held-back")) run_ahead(0, 1);
    if (!strcmp(kind, "never-freed")) make_persistent_requests(1, 0);
    if (!strcmp(kind, "never-completed")) make_persistent_requests(0, 0);
    if (!strcmp(kind, "freed")) make_persistent_requests(1, 1);
    MPI_Finalize();
}
