/* The least that any profiler can do: it reads the cycle counter before and after each call. */
#include <mpi.h>

#if defined(__x86_64__)
#define cycles() __builtin_ia32_rdtsc()
#else
static inline unsigned long cycles(void) {
    unsigned long count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
}
#endif

static volatile unsigned long spent;

#define TIMED(name, parameters, arguments)    \
    int name parameters {                     \
        unsigned long start = cycles();       \
        int result = P##name arguments;       \
        spent += cycles() - start;            \
        return result;                        \
    }

TIMED(MPI_Send, (const void *a, int b, MPI_Datatype c, int d, int e, MPI_Comm f), (a, b, c, d, e, f))
TIMED(MPI_Isend, (const void *a, int b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request *g), (a, b, c, d, e, f, g))
TIMED(MPI_Irecv, (void *a, int b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request *g), (a, b, c, d, e, f, g))
TIMED(MPI_Waitall, (int a, MPI_Request *b, MPI_Status *c), (a, b, c))
TIMED(MPI_Test, (MPI_Request * a, int *b, MPI_Status *c), (a, b, c))
TIMED(MPI_Iprobe, (int a, int b, MPI_Comm c, int *d, MPI_Status *e), (a, b, c, d, e))
