/* Each kind of MPI-IO, on two ranks. Rank 1 comes late to the first collective write. */
#include <assert.h>
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, out[20] = {5}, in[100];
    MPI_File file;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const MPI_Offset own = 100 * rank;
    assert(MPI_File_open(MPI_COMM_WORLD, "no/such", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != MPI_SUCCESS);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    if (rank) usleep(500000);
    MPI_File_write_ordered(file, out, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_shared(file, out, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_at_all(file, own, out, 3, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iwrite_at(file, own, out, 4, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_write_at_all_begin(file, own, out, 5, MPI_INT);
    MPI_File_write_at_all_end(file, out, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);

    /* The file ends at byte 120. */
    MPI_File_read_at(file, 100, in, 100, MPI_INT, MPI_STATUS_IGNORE);
    assert(in[0] == 5);
    MPI_File_read_all(file, in, 6, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iread_at_all(file, 0, in, 7, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
