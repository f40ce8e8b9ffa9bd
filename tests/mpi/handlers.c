/* Error handlers that leave by longjmp, call MPI, and return. For one rank. */
#include <mpi.h>
#include <setjmp.h>
#include <stdio.h>

enum { NO_SUCH_RANK = 99 };
static jmp_buf back;
static int handled;

static void leave(MPI_Comm *communicator, int *code, ...) {
    handled++;
    /* A call from inside a handler is part of the call that failed. */
    MPI_Barrier(MPI_COMM_SELF);
    longjmp(back, 1);
}

static void count(MPI_Comm *communicator, int *code, ...) { handled++; }

static void use(MPI_Comm_errhandler_function *function) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(function, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
}

static void fail(void) { MPI_Send(&handled, 1, MPI_INT, NO_SUCH_RANK, 0, MPI_COMM_WORLD); }

static void succeed(void) {
    int sum = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void at_depth(int depth, void (*work)(void)) {
    volatile char frame[200] = {0};
    depth > frame[0] ? at_depth(depth - 1, work) : work();
    frame[1] = 1;
}

int main(int argc, char **argv) {
    static const int depths[][2] = {{0, 0}, {500, 0}, {0, 5}, {0, 500}};
    MPI_Init(&argc, &argv);
    use(leave);
    for (volatile int round = 0; round < 4; round++) {
        if (!setjmp(back)) at_depth(depths[round][0], fail);
        at_depth(depths[round][1], succeed);
    }
    /* MPICH 5 then returns success. A question about this datatype would reach a fatal handler, or this one again. */
    use(count);
    MPI_Send(&handled, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD);
    printf("handled %d\n", handled);
    return MPI_Finalize();
}
