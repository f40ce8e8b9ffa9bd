/* A library copies its state whenever a communicator is duplicated, and that turns dear on every rank at once.
 * From outside, nobody is late, nothing is sent and nothing leaks: a call merely takes longer. */
#include "planted.h"

static int copy_state(MPI_Comm comm, int key, void *extra, void *state, void *copy, int *copied) {
    crunch(at_fault() ? 14 : 0.1);
    *(void **)copy = state, *copied = 1;
    return MPI_SUCCESS;
}

int main(void) {
    planted_init();
    int key;
    MPI_Comm_create_keyval(copy_state, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, &key);
    while (next_step()) {
        MPI_Comm library;
        double estimate = crunch(12);
        MPI_Allreduce(MPI_IN_PLACE, &estimate, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        MPI_Comm_dup(MPI_COMM_WORLD, &library); /* zoo: where */
        MPI_Comm_free(&library);
    }
    return MPI_Finalize();
}
