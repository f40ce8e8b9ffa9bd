/* An exchange of halos that also leaks a request and a datatype in each step. Neither costs any time. */
#include "planted.h"

enum { HALO = 6000, FIELDS = 6 };
static double sent[HALO], received[HALO];

int main(void) {
    planted_init();
    int other = (rank + 1) % ranks;
    while (next_step()) {
        MPI_Datatype face;
        MPI_Request unused;
        MPI_Type_contiguous(HALO, MPI_DOUBLE, &face);
        MPI_Type_commit(&face);
        MPI_Send_init(sent, 1, face, other, 1, MPI_COMM_WORLD, &unused);
        sent[0] = crunch(10);
        for (int field = 0; field < FIELDS; field++)
            MPI_Sendrecv(sent, 1, face, other, 0, received, 1, face, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* zoo: where */
    }
    return MPI_Finalize();
}
