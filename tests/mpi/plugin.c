/* A plugin whose constructor waits for a thread that calls MPI. With -DMAIN, a program that loads it after MPI_Init,
 * and then again and again while a second thread keeps calling MPI. */
#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

#ifdef MAIN
static _Atomic int loading = 1;

static void *keep_calling(void *comm) {
    while (loading) MPI_Barrier(*(MPI_Comm *)comm);
    return 0;
}

int main(int argc, char **argv) {
    int provided;
    pthread_t thread;
    MPI_Comm own;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    usleep(300000);
    void *plugin = dlopen(argv[1], RTLD_NOW);
    usleep(300000);
    MPI_Comm_dup(MPI_COMM_SELF, &own);
    ((void (*)(void))dlsym(plugin, "work"))();
    dlclose(plugin);

    pthread_create(&thread, 0, keep_calling, &own);
    for (double end = MPI_Wtime() + 1; MPI_Wtime() < end;) assert(dlclose(dlopen(argv[1], RTLD_NOW)) == 0);
    loading = 0;
    pthread_join(thread, 0);
    return MPI_Finalize();
}
#else
static void *call_mpi(void *unused) { return MPI_Bcast(&unused, 1, MPI_BYTE, 0, MPI_COMM_WORLD), unused; }

__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    pthread_create(&thread, 0, call_mpi, 0);
    pthread_join(thread, 0);
}

void work(void) {
    int word = 1;
    MPI_Allreduce_c(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}
#endif
