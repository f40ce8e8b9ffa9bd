/* Another thread marks a region before the main thread's first call: before MPI_Init, and whenever that starts a thread. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <perfmpi.h>
#include <pthread.h>
#include <stdbool.h>

typedef int Create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

static _Thread_local bool is_in_init;

static int really_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    return ((Create *)dlsym(RTLD_NEXT, "pthread_create"))(thread, attributes, run, argument);
}

static void *mark_region(void *unused) {
    perfmpi_region_begin("prefetch");
    perfmpi_region_end();
    return unused;
}

static void mark_on_another_thread(void) {
    pthread_t other;
    really_create(&other, NULL, mark_region, NULL);
    pthread_join(other, NULL);
}

/* perfmpi starts a thread just after it has begun to record. So the other thread wins that race every time. */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    if (is_in_init) mark_on_another_thread();
    return really_create(thread, attributes, run, argument);
}

int main(int argc, char **argv) {
    int provided;
    mark_on_another_thread();
    is_in_init = true;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    is_in_init = false;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
