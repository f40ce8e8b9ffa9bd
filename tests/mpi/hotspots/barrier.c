/* The main thread spins at OpenMP's barrier, while the other one works. */
#include <omp.h>

static volatile double sink;

__attribute__((noinline)) void costly(void) {
    for (int at = 0; at < 300000; at++) sink += at; /* costly */
}

int main(void) {
    double end = omp_get_wtime() + 2;
    while (omp_get_wtime() < end) {
#pragma omp parallel num_threads(2)
        if (omp_get_thread_num() == 1) costly();
    }
}
