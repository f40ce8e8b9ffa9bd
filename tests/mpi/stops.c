/* Makes some steps, and then stops in the way that argv[1] names, until it is killed. */
#include <fcntl.h>
#include <mpi.h>
#include <perfmpi.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEPS = 30, LARGE = 300000, START_UP_S = 20 };

static char data[1 << 22];
static const char *how;
static int rank, size;

static int is(const char *name) { return strcmp(how, name) == 0; }

/* Polls and sleeps, so that tests which run side by side keep their cores. */
static void wait_for(MPI_Request *request) {
    for (int is_done = 0; MPI_Test(request, &is_done, MPI_STATUS_IGNORE), !is_done;) usleep(2000);
}

static void meet(void) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    wait_for(&request);
}

static void write_for_ever(size_t bytes) {
    int file = open("output", O_WRONLY | O_CREAT, 0600);
    while (pwrite(file, data, bytes, 0) > 0) usleep(100000);
}

static void *compute_for_ever(void *unused) {
    for (volatile unsigned count = 0;; count++) continue;
    return unused;
}

static void *listen_for_ever(void *unused) {
    MPI_Recv(data, 1, MPI_BYTE, MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void *beat_for_ever(void *unused) {
    for (int beat;; usleep(50000)) MPI_Sendrecv_replace(&beat, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return unused;
}

/* The first rank's main thread never comes. */
static void stop_behind_a_heartbeat(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, beat_for_ever, NULL);
    if (rank == 0) pause();
    MPI_Barrier(MPI_COMM_WORLD);
}

static void keep_the_others_waiting(void) {
    pthread_t thread;
    if (is("listener")) pthread_create(&thread, NULL, listen_for_ever, NULL);
    if (is("checkpoint") || is("listener")) write_for_ever(sizeof data);
    if (is("log")) write_for_ever(80);
    if (is("thread")) {
        pthread_create(&thread, NULL, compute_for_ever, NULL);
        pthread_join(thread, NULL);
    }
    if (is("child")) {
        const pid_t parent = getpid();
        if (fork() == 0) {
            while (getppid() == parent) continue;
            _exit(0);
        }
        wait(NULL);
    }
}

/* The first rank holds a lock on the last one's window and sleeps, and the second wants it. */
static void hold_a_lock(void) {
    int *base, value;
    MPI_Win window;
    MPI_Win_allocate(sizeof value, sizeof value, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank < 2) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, size - 1, 0, window);
        MPI_Get(&value, 1, MPI_INT, size - 1, 0, 1, MPI_INT, window);
        MPI_Win_flush(size - 1, window);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        pause();
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int provided;
    MPI_Request request;
    how = argv[1];
    const int has_threads = is("listener") || is("heartbeat");
    MPI_Init_thread(&argc, &argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    if (is("late-start") || is("burst")) sleep(START_UP_S);
    for (int step = 0; step < STEPS; step++) {
        usleep(5000);
        MPI_Sendrecv_replace(data, 1, MPI_INT, next, 0, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (!is("heartbeat") && !is("burst")) perfmpi_step();
    }

    if (is("sends")) MPI_Send(data, LARGE, MPI_INT, next, 7, MPI_COMM_WORLD);
    if (is("first-sends")) MPI_Send(data, LARGE, MPI_DOUBLE, next, 7, MPI_COMM_WORLD);
    if (is("receives")) MPI_Recv(data, 1, MPI_INT, previous, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (is("isends")) {
        MPI_Isend(data, LARGE, MPI_INT, next, 7, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (is("tags") && rank == 0) MPI_Send(data, LARGE, MPI_INT, next, 7, MPI_COMM_WORLD);
    if (is("tags") && rank == 1) MPI_Recv(data, LARGE, MPI_INT, previous, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if ((is("late-start") || is("burst")) && rank == 0) pause();
    if (is("heartbeat")) stop_behind_a_heartbeat();
    if (is("lock")) hold_a_lock();
    while (is("retries")) {
        usleep(20000);
        meet();
    }
    if (rank == 0) keep_the_others_waiting();
    meet();
    return MPI_Finalize();
}
