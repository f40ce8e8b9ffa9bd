/* Prints the name and CPU time of each thread that ends, and the CPU time of the process. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct work {
    void *(*run)(void *);
    void *argument;
};

static void print(const char *what, const char *name, clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    dprintf(1, "%s %s %ld\n", what, name, time.tv_sec * 1000000000 + time.tv_nsec);
}

static void *timed(void *boxed) {
    struct work work = *(struct work *)boxed;
    free(boxed);
    void *result = work.run(work.argument);
    char name[16];
    pthread_getname_np(pthread_self(), name, sizeof name);
    print("thread", name, CLOCK_THREAD_CPUTIME_ID);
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
    print("process", program_invocation_short_name, CLOCK_PROCESS_CPUTIME_ID);
}
