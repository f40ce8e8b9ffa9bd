/* Lies between perfmpi and MPI, for state.c: it checks what reaches MPI, and leaves a known errno and flag behind. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fenv.h>
#include <mpi.h>

#define PASS_ON(call) \
    assert(errno == EDOM && fetestexcept(FE_ALL_EXCEPT) == 0 && fegetround() == FE_UPWARD); \
    fenv_t programs; \
    feholdexcept(&programs); \
    int result = call; \
    fesetenv(&programs); \
    feraiseexcept(FE_UNDERFLOW); \
    feclearexcept(FE_INEXACT); \
    errno = EXDEV; \
    return result

int MPI_Init(int *argc, char ***argv) { PASS_ON(PMPI_Init(argc, argv)); }
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *copy) { PASS_ON(PMPI_Comm_dup(comm, copy)); }
int MPI_Barrier(MPI_Comm comm) { PASS_ON(PMPI_Barrier(comm)); }
int MPI_Finalize(void) { PASS_ON(PMPI_Finalize()); }
