/* On one rank: overflow SENDS. A broadcast of 3 GiB, 4.5 GiB of messages to itself, and SENDS calls that move nothing. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    static char out[1 << 20], in[1 << 20];
    MPI_Datatype gibibyte;
    MPI_Init(&argc, &argv);
    MPI_Type_contiguous(1 << 30, MPI_BYTE, &gibibyte);
    MPI_Type_commit(&gibibyte);
    MPI_Bcast(malloc(3UL << 30), 3, gibibyte, 0, MPI_COMM_WORLD);
    for (int round = 0; round < 4608; round++)
        MPI_Sendrecv(out, sizeof out, MPI_BYTE, 0, 0, in, sizeof in, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (long long left = atoll(argv[1]); left > 0; left--) MPI_Send(0, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
