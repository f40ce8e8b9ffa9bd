/* Calls MPI 4 functions through the program's own pointers, one of which it has changed. For two ranks. */
#include <assert.h>
#include <mpi.h>

typedef int Reduction(const void *, void *, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm);
Reduction *volatile untouched = MPI_Allreduce_c, *volatile changed = MPI_Allreduce_c, *volatile taken_late;

int main(int argc, char **argv) {
    int rank, one = 1, sum;
    changed = MPI_Scan_c;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    taken_late = MPI_Allreduce_c;
    changed(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    assert(sum == rank + 1);
    untouched(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    taken_late(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    assert(sum == 2);
    return MPI_Finalize();
}
