/* Another PMPI tool: it counts the reductions that it sees. */
#include <mpi.h>
#include <stdio.h>

static int seen;

int MPI_Allreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    seen++;
    return PMPI_Allreduce(out, in, count, type, op, comm);
}

int MPI_Finalize(void) {
    printf("the other tool saw %d\n", seen);
    return PMPI_Finalize();
}
