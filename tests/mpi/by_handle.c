/* Starts MPI through a handle of its library, as some language bindings do. With an argument, one call is an ordinary one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

int main(int argc, char **argv) {
    Dl_info library;
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &library);
    void *handle = dlopen(library.dli_fname, RTLD_LAZY);
    int (*init)(int *, char ***) = dlsym(handle, "MPI_Init"), (*barrier)(MPI_Comm) = dlsym(handle, "MPI_Barrier");
    int (*finalize)(void) = dlsym(handle, "MPI_Finalize"), rank;
    init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    barrier(MPI_COMM_WORLD);
    if (argc > 1) MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return argc > 1 ? MPI_Finalize() : finalize();
}
