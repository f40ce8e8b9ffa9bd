/* Every kind of point-to-point call, on two ranks. Rank 0 sends; support/scenarios.py knows the sizes. */
#include <assert.h>
#include <mpi.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define MANY 6000
static int data[1000], inbox[MANY], done, which;
static MPI_Request requests[MANY];

static void sender(void) {
    MPI_Buffer_attach(malloc(1 << 16), 1 << 16);
    MPI_Send(data, 1, MPI_INT, 1, 1, WORLD);
    MPI_Ssend(data, 2, MPI_INT, 1, 2, WORLD);
    MPI_Bsend(data, 3, MPI_INT, 1, 3, WORLD);
    MPI_Send(data, 100, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    assert(MPI_Send(data, 100, MPI_INT, 99, 0, WORLD) != MPI_SUCCESS);
    MPI_Barrier(WORLD);
    MPI_Rsend(data, 4, MPI_INT, 1, 4, WORLD);
    MPI_Irsend(data, 5, MPI_INT, 1, 4, WORLD, &requests[0]);
    MPI_Issend(data, 6, MPI_INT, 1, 6, WORLD, &requests[1]);
    MPI_Ibsend(data, 7, MPI_INT, 1, 7, WORLD, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);

    /* Types of different sizes that get the same handle, each freed before its transfer ends. */
    for (int length = 8; length <= 9; length++) {
        MPI_Datatype type;
        MPI_Type_vector(length, 1, 2, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Isend(data, 1, type, 1, length, WORLD, requests);
        MPI_Type_free(&type);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    for (int tag = 10; tag < 14; tag++) MPI_Send(data, 10, MPI_INT, 1, tag, WORLD);
    MPI_Send_init(data, 11, MPI_INT, 1, 20, WORLD, requests);
    for (int round = 0; round < 3; round++) MPI_Start(requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Request_free(requests);
    for (int tag = MANY - 1; tag >= 0; tag--) MPI_Isend(data, 1, MPI_INT, 1, 1000 + tag, WORLD, &requests[tag]);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

static void receiver(void) {
    MPI_Status status;
    MPI_Message message;
    MPI_Recv(data, 1000, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Probe(0, 2, WORLD, &status);
    MPI_Recv(data, 1000, MPI_INT, 0, 2, WORLD, &status);
    assert(status.MPI_TAG == 2);
    MPI_Mprobe(MPI_ANY_SOURCE, 3, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(data, 1000, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Recv(data, 100, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    for (int poll = 0; poll < 5000; poll++) MPI_Iprobe(0, 999, WORLD, &done, MPI_STATUS_IGNORE);

    MPI_Irecv(data, 100, MPI_INT, 0, 4, WORLD, requests);
    MPI_Cancel(requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    /* Wildcards that complete in the opposite order to the one they were posted in. */
    for (int at = 0; at < 2; at++) MPI_Irecv(inbox + 100 * at, 100, MPI_INT, MPI_ANY_SOURCE, 4, WORLD, &requests[at]);
    MPI_Barrier(WORLD);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE);
    MPI_Irecv(data, 100, MPI_INT, 0, 6, WORLD, &requests[1]);
    MPI_Waitsome(2, requests, &done, inbox, MPI_STATUSES_IGNORE);
    do MPI_Improbe(0, 7, WORLD, &done, &message, MPI_STATUS_IGNORE); while (!done);
    MPI_Imrecv(data, 100, MPI_INT, &message, requests);
    MPI_Wait(requests, &status);
    for (int tag = 8; tag <= 9; tag++) MPI_Recv(data, 100, MPI_INT, 0, tag, WORLD, MPI_STATUS_IGNORE);

    for (int tag = 10; tag < 14; tag++) {
        MPI_Irecv(data, 100, MPI_INT, 0, tag, WORLD, &requests[1]);
        for (done = 0; !done;) {
            if (tag == 10) MPI_Test(&requests[1], &done, MPI_STATUS_IGNORE);
            if (tag == 11) MPI_Testany(2, requests, &which, &done, MPI_STATUS_IGNORE);
            if (tag == 12) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
            if (tag == 13) MPI_Testsome(2, requests, &done, inbox, MPI_STATUSES_IGNORE);
        }
    }
    MPI_Recv_init(data, 100, MPI_INT, 0, 20, WORLD, requests);
    for (int round = 0; round < 3; round++) MPI_Startall(1, requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Request_free(requests);
    for (int tag = 0; tag < MANY; tag++) MPI_Irecv(inbox + tag, 1, MPI_INT, 0, 1000 + tag, WORLD, &requests[tag]);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Comm reversed;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(WORLD, &rank);
    rank ? receiver() : sender();

    /* Here the other process has this one's world rank. */
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Sendrecv(data, 20 + rank, MPI_INT, rank, 0, inbox, 100, MPI_INT, rank, 0, reversed, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(data, 30, MPI_INT, rank, 0, MPI_ANY_SOURCE, 0, reversed, MPI_STATUS_IGNORE);
    MPI_Comm_free(&reversed);
    return MPI_Finalize();
}
