// An error handler that throws, through MPI and through the wrapper. For two ranks.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <cstdio>
#include <stdexcept>

static void raise(MPI_Comm *, int *, ...) { throw std::runtime_error("from the handler"); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(raise, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    int caught = 0;
    for (int round = 0; round < 3; round++) {
        try {
            MPI_Send(&round, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, &caught, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    std::printf("caught %d\n", caught);
    return MPI_Finalize();
}
