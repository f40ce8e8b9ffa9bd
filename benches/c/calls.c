/* Times one kind of call on one rank: calls KIND WARM_UP CALLS [multiple]
 * Prints the ns per call of the calling thread's CPU and of the whole process's, the latter with MPI_Finalize. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *kind;
static long warm_up, calls;
static double process_start, thread_ns;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void make_calls(long count) {
    int sent = 1, received, found;
    MPI_Request requests[2];
    if (!strcmp(kind, "send")) {
        while (count--) MPI_Send(&sent, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    } else if (!strcmp(kind, "exchange")) {
        for (; count > 0; count -= 3) {
            MPI_Irecv(&received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]);
            MPI_Isend(&sent, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[1]);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        }
    } else if (!strcmp(kind, "test")) {
        MPI_Irecv(&received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]);
        while (count--) MPI_Test(&requests[0], &found, MPI_STATUS_IGNORE);
        MPI_Send(&sent, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    } else if (!strcmp(kind, "iprobe")) {
        while (count--) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    } else {
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
}

static void *measure(void *unused) {
    make_calls(warm_up);
    process_start = now(CLOCK_PROCESS_CPUTIME_ID);
    double start = now(CLOCK_THREAD_CPUTIME_ID);
    make_calls(calls);
    thread_ns = now(CLOCK_THREAD_CPUTIME_ID) - start;
    return unused;
}

int main(int count, char **arguments) {
    kind = arguments[1], warm_up = atol(arguments[2]), calls = atol(arguments[3]);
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
    printf("result %f %f\n", thread_ns / calls, (now(CLOCK_PROCESS_CPUTIME_ID) - process_start) / calls);
}
