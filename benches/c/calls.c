/* Times one kind of call on one rank: calls KIND WARM_UP CALLS [multiple]
 * Short spells of three ways take turns, so that a machine whose speed drifts treats them alike: straight to MPI, through
 * the floor, and through whatever is preloaded. Prints each way's ns of CPU per call, and then that of the other
 * threads, up to the end of MPI_Finalize, per call of the last way. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "floor.h"

enum { BARE, FLOOR, PRELOADED, WAYS, SPELL = 30000 };

static struct functions ways[WAYS];
static const char *kind;
static long warm_up, calls;
static double spent_ns[WAYS], others_ns;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void make_calls(const struct functions *mpi, long count) {
    int sent = 1, received, found;
    MPI_Request requests[2];
    if (!strcmp(kind, "send")) {
        while (count--) mpi->Send(&sent, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    } else if (!strcmp(kind, "exchange")) {
        for (; count > 0; count -= 3) {
            mpi->Irecv(&received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]);
            mpi->Isend(&sent, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[1]);
            mpi->Waitall(2, requests, MPI_STATUSES_IGNORE);
        }
    } else if (!strcmp(kind, "test")) {
        mpi->Irecv(&received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]);
        while (count--) mpi->Test(&requests[0], &found, MPI_STATUS_IGNORE);
        mpi->Send(&sent, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        mpi->Waitall(1, requests, MPI_STATUSES_IGNORE);
    } else if (!strcmp(kind, "iprobe")) {
        while (count--) mpi->Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        /* Lest the other ways' turns look like a pause in the polling. */
        mpi->Send(&sent, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    } else {
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
}

static void *measure(void *unused) {
    for (int way = 0; way < WAYS; way++) make_calls(&ways[way], warm_up);
    others_ns = -now(CLOCK_PROCESS_CPUTIME_ID);
    for (long spell = 0; spell < WAYS * (calls / SPELL); spell++) {
        double start = now(CLOCK_THREAD_CPUTIME_ID);
        make_calls(&ways[spell % WAYS], SPELL);
        spent_ns[spell % WAYS] += now(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    return unused;
}

static void find_ways(void) {
    Dl_info library;
    if (!dladdr(dlsym(RTLD_NEXT, "ompi_mpi_init"), &library)) abort();
    void *handle = dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD);
#define FIND(name, ...)                                  \
    bare.name = dlsym(handle, "MPI_" #name);             \
    ways[FLOOR].name = floor_##name, ways[PRELOADED].name = MPI_##name;
    FUNCTIONS(FIND)
    ways[BARE] = bare;
}

int main(int count, char **arguments) {
    kind = arguments[1], warm_up = atol(arguments[2]), calls = atol(arguments[3]) / SPELL * SPELL;
    find_ways();
    if (count > 4) {
        int provided;
        pthread_t thread;
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
        pthread_create(&thread, NULL, measure, NULL);
        pthread_join(thread, NULL);
    } else {
        MPI_Init(NULL, NULL);
        measure(NULL);
    }
    MPI_Finalize();
    others_ns += now(CLOCK_PROCESS_CPUTIME_ID) - spent_ns[BARE] - spent_ns[FLOOR] - spent_ns[PRELOADED];
    printf("result %f %f %f %f\n", spent_ns[BARE] / calls, spent_ns[FLOOR] / calls, spent_ns[PRELOADED] / calls,
           others_ns / calls);
}
