/* On two ranks: 6 threads exchange messages all the time, while 200 others come and go, a few at once. */
#include <assert.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>

enum { BUSY = 6, ROUNDS = 300, BRIEF = 200, AT_ONCE = 4 };
static int other;

static void exchange(int tag, int ints) {
    int out[2] = {tag}, in[2], done = 0;
    MPI_Request requests[2];
    MPI_Irecv(in, 2, MPI_INT, other, tag, MPI_COMM_WORLD, &requests[0]);
    MPI_Issend(out, ints, MPI_INT, other, tag, MPI_COMM_WORLD, &requests[1]);
    /* There are more threads than cores, and some MPIs never give theirs up. */
    while (MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE), !done) sched_yield();
    assert(in[0] == tag);
}

static void *busy(void *tag) {
    for (int round = 0; round < ROUNDS; round++) exchange((long)tag, 2);
    return 0;
}

static void *brief(void *tag) { return exchange((long)tag, 1), (void *)0; }

int main(int argc, char **argv) {
    int provided, rank;
    pthread_t threads[BUSY + AT_ONCE];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    assert(provided == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    other = 1 - rank;
    for (long at = 0; at < BUSY; at++) pthread_create(&threads[at], 0, busy, (void *)at);
    for (long first = 0; first < BRIEF; first += AT_ONCE) {
        for (long at = 0; at < AT_ONCE; at++) pthread_create(&threads[BUSY + at], 0, brief, (void *)(BUSY + at));
        for (long at = 0; at < AT_ONCE; at++) pthread_join(threads[BUSY + at], 0);
    }
    for (long at = 0; at < BUSY; at++) pthread_join(threads[at], 0);
    return MPI_Finalize();
}
