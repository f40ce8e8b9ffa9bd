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

#define FUNCTIONS(F)                                                                                                  \
    F(Send, (const void *a, int b, MPI_Datatype c, int d, int e, MPI_Comm f), (a, b, c, d, e, f))                     \
    F(Isend, (const void *a, int b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request *g), (a, b, c, d, e, f, g)) \
    F(Irecv, (void *a, int b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request *g), (a, b, c, d, e, f, g))       \
    F(Waitall, (int a, MPI_Request *b, MPI_Status *c), (a, b, c))                                                     \
    F(Test, (MPI_Request * a, int *b, MPI_Status *c), (a, b, c))                                                      \
    F(Iprobe, (int a, int b, MPI_Comm c, int *d, MPI_Status *e), (a, b, c, d, e))

#define POINTER(name, parameters, arguments) int(*name) parameters;
struct functions {
    FUNCTIONS(POINTER)
};

/* MPI's own. */
static struct functions bare;
static volatile unsigned long ticks;

#define TIMED(name, parameters, arguments) \
    static int floor_##name parameters {   \
        unsigned long start = cycles();    \
        int result = bare.name arguments;  \
        ticks += cycles() - start;         \
        return result;                     \
    }
FUNCTIONS(TIMED)
