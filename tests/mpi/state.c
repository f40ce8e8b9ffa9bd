/* Runs with floating-point traps on and an odd rounding, and checks what each call leaves of errno and the flags.
 * It needs state_probe.c preloaded after perfmpi. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <mpi.h>
#include <perfmpi.h>
#include <unistd.h>

#define CHECKED(call, error, flags) \
    errno = EDOM, feclearexcept(FE_ALL_EXCEPT), call; \
    assert(errno == (error) && fetestexcept(FE_ALL_EXCEPT) == (flags) && fegetround() == FE_UPWARD)
#define AS_MPI_LEFT_IT(call) CHECKED(call, EXDEV, FE_UNDERFLOW)
#define UNTOUCHED(call) CHECKED(call, EDOM, 0)

int main(int argc, char **argv) {
    MPI_Comm copy;
    fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    AS_MPI_LEFT_IT(MPI_Init(&argc, &argv));
    AS_MPI_LEFT_IT(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
    const double values[] = {0.1, 0.2, 1e308, 1e308, -INFINITY, NAN, 1};
    for (int at = 0; at < 7; at++) {
        UNTOUCHED(perfmpi_region_begin("region"));
        UNTOUCHED(perfmpi_value("value", values[at]));
        AS_MPI_LEFT_IT(MPI_Barrier(copy));
        UNTOUCHED(perfmpi_region_end());
        UNTOUCHED(perfmpi_step());
        usleep(100000);
    }
    AS_MPI_LEFT_IT(MPI_Finalize());
    return 0;
}
