/* Takes all the address space that is left, and goes on with calls that make a recorder want more. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { REQUESTS = 400000 };
static pthread_barrier_t is_full;

static void *call_from_a_new_thread(void *unused) {
    pthread_barrier_wait(&is_full);
    MPI_Barrier(MPI_COMM_SELF);
    return NULL;
}

int main(int argc, char **argv) {
    int provided;
    pthread_t thread;
    MPI_Request *requests = malloc(REQUESTS * sizeof *requests);
    for (int at = 0; at < REQUESTS; at++) requests[at] = MPI_REQUEST_NULL;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    pthread_barrier_init(&is_full, NULL, 2);
    pthread_create(&thread, NULL, call_from_a_new_thread, NULL);
    usleep(600000);
    struct rlimit usual, none = {0};
    getrlimit(RLIMIT_AS, &usual);
    none.rlim_max = usual.rlim_max;
    setrlimit(RLIMIT_AS, &none);
    int index;
    if (argc > 1) MPI_Waitany(REQUESTS, requests, &index, MPI_STATUS_IGNORE), MPI_Waitall(REQUESTS, requests, MPI_STATUSES_IGNORE);
    pthread_barrier_wait(&is_full);
    pthread_join(thread, NULL);
    for (int round = 0; round < 10; round++) MPI_Barrier(MPI_COMM_SELF), usleep(50000);
    setrlimit(RLIMIT_AS, &usual);
    puts("done");
    return MPI_Finalize();
}
