/* Rank 0 polls in vain: in a tight loop, and then in bursts between naps. Prints the seconds that each took. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    int rank, word = 0, found;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Irecv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
        double start = MPI_Wtime(), napped = 0;
        for (int poll = 0; poll < 1000003; poll++) MPI_Test(&request, &found, MPI_STATUS_IGNORE);
        double looped = MPI_Wtime();
        for (int burst = 0; burst < 100; burst++) {
            for (int poll = 0; poll < 1001; poll++) MPI_Iprobe(1, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
            napped -= MPI_Wtime();
            usleep(5000);
            napped += MPI_Wtime();
        }
        printf("%f %f %f\n", looped - start, MPI_Wtime() - looped - napped, napped);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
