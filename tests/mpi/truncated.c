/* Completes a failed request in every way, ignoring statuses, and prints what comes of it.
 * With the argument "fatal", only MPI_Waitall is tried, under the default error handler. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum Way { WAITALL, WAITSOME, WAITANY, WAIT, TESTALL, TESTSOME, TESTANY, TEST, WAYS };
enum Kind { PLAIN, PERSISTENT, GENERALIZED, KINDS };
enum { GOOD_TAG = 1000, LATE_TAG };
static int handled, handled_class;

static void handler(MPI_Comm *communicator, int *code, ...) {
    handled++;
    MPI_Error_class(*code, &handled_class);
}

static int failing_query(void *state, MPI_Status *status) {
    MPI_Status_set_elements(status, MPI_BYTE, 0);
    MPI_Status_set_cancelled(status, 0);
    return MPI_ERR_OTHER;
}

static int release(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int is_complete) { return MPI_SUCCESS; }

static MPI_Request failing_request(enum Kind kind, int tag) {
    static int room[10];
    MPI_Request request;
    if (kind == GENERALIZED) {
        MPI_Grequest_start(failing_query, release, cancel, NULL, &request);
        MPI_Grequest_complete(request);
        return request;
    }
    MPI_Probe(0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    (kind == PERSISTENT ? MPI_Recv_init : MPI_Irecv)(room, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &request);
    if (kind == PERSISTENT) MPI_Start(&request);
    return request;
}

/* The calls that end all of their requests get both, and the others the first. */
static int complete(enum Way way, MPI_Request *requests) {
    int done = 0, index, result = MPI_SUCCESS;
    if (way == WAITALL) return MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    if (way == WAITSOME) return MPI_Waitsome(1, requests, &done, &index, MPI_STATUSES_IGNORE);
    if (way == WAITANY) return MPI_Waitany(1, requests, &index, MPI_STATUS_IGNORE);
    if (way == WAIT) return MPI_Wait(requests, MPI_STATUS_IGNORE);
    while (!done && result == MPI_SUCCESS) {
        if (way == TESTALL) result = MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
        if (way == TESTSOME) result = MPI_Testsome(1, requests, &done, &index, MPI_STATUSES_IGNORE);
        if (way == TESTANY) result = MPI_Testany(1, requests, &index, &done, MPI_STATUS_IGNORE);
        if (way == TEST) result = MPI_Test(requests, &done, MPI_STATUS_IGNORE);
    }
    return result;
}

static void report(const char *name, int number, int result, MPI_Request *requests) {
    MPI_Error_class(result, &result);
    printf("%s %d: error %d, released %d and %d, handled %d of class %d\n", name, number, result,
           requests[0] == MPI_REQUEST_NULL, requests[1] == MPI_REQUEST_NULL, handled, handled_class);
    handled = handled_class = 0;
}

/* The second request is a receive that succeeds, whose 12 bytes must be counted. */
static void try(int rank, enum Way way, enum Kind kind) {
    int data[10] = {0}, tag = way * KINDS + kind;
    if (rank == 0) {
        if (kind != GENERALIZED) MPI_Send(data, 10, MPI_INT, 1, tag, MPI_COMM_WORLD);
        MPI_Send(data, 3, MPI_INT, 1, GOOD_TAG, MPI_COMM_WORLD);
        return;
    }
    MPI_Request requests[2] = {failing_request(kind, tag)};
    MPI_Probe(0, GOOD_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(data, 10, MPI_INT, 0, GOOD_TAG, MPI_COMM_WORLD, &requests[1]);
    report((char *[]){"plain", "persistent", "generalized"}[kind], way, complete(way, requests), requests);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

/* Open MPI's MPI_Waitall gives up at a failure, and leaves the other request pending. */
static void try_beside_a_pending_request(int rank) {
    int data[10] = {0};
    if (rank == 0) {
        MPI_Send(data, 10, MPI_INT, 1, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Request requests[2] = {failing_request(PLAIN, 0)};
    MPI_Irecv(data, 10, MPI_INT, 1, LATE_TAG, MPI_COMM_WORLD, &requests[1]);
    report("pending", WAITALL, complete(WAITALL, requests), requests);
    MPI_Send(data, 0, MPI_INT, 1, LATE_TAG, MPI_COMM_WORLD);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Errhandler counting;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc > 1 && !strcmp(argv[1], "fatal")) {
        try(rank, WAITALL, PLAIN);
        return MPI_Finalize();
    }
    MPI_Comm_create_errhandler(handler, &counting);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, counting);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, counting);
    for (enum Way way = 0; way < WAYS; way++)
        for (enum Kind kind = 0; kind < KINDS; kind++) try(rank, way, kind);
    if (argc > 1 && !strcmp(argv[1], "pending")) try_beside_a_pending_request(rank);
    return MPI_Finalize();
}
