/* Prints the name and CPU time of each thread that ends, and the CPU time of the process. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct work {
    void *(*run)(void *);
    void *argument;
};

/* perfmpi's threads have descriptors of their own, so they cannot print. */
enum { MAX_THREADS = 256 };
static struct {
    char name[16];
    long ns;
} ended[MAX_THREADS];
static atomic_int ended_count;

static long read_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void *timed(void *boxed) {
    struct work work = *(struct work *)boxed;
    free(boxed);
    void *result = work.run(work.argument);
    int at = atomic_fetch_add(&ended_count, 1);
    if (at < MAX_THREADS) {
        pthread_getname_np(pthread_self(), ended[at].name, sizeof ended[at].name);
        ended[at].ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    }
    return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *options, void *(*run)(void *), void *argument) {
    __typeof__(pthread_create) *next = dlsym(RTLD_NEXT, "pthread_create");
    struct work *work = malloc(sizeof *work);
    *work = (struct work){run, argument};
    return next(thread, options, timed, work);
}

__attribute__((destructor)) static void at_end(void) {
    /* A thread that nobody joins may still be on its way out. */
    usleep(50000);
    for (int at = 0; at < ended_count && at < MAX_THREADS; at++)
        dprintf(1, "thread %s %ld\n", ended[at].name, ended[at].ns);
    dprintf(1, "process all %ld\n", read_ns(CLOCK_PROCESS_CPUTIME_ID));
}
