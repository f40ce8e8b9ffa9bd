/* A session and no MPI_Init, on two ranks. With an argument, MPI_Init and MPI_Finalize come while the session is open. */
#include <assert.h>
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, word = 1;
    MPI_Session session;
    MPI_Group world, reversed;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    if (argc > 1) MPI_Init(&argc, &argv);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_incl(world, 2, (int[]){1, 0}, &reversed);
    MPI_Comm_create_from_group(reversed, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 0, comm);
    if (rank == 1) MPI_Recv(&word, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    if (argc > 1) MPI_Finalize();
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, comm);
    assert(word == 2);
    MPI_Comm_free(&comm);
    MPI_Group_free(&reversed);
    MPI_Group_free(&world);
    return MPI_Session_finalize(&session);
}
