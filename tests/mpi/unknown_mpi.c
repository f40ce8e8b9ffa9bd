/* A serial MPI with an ABI of its own and no profiling interface, like the stubs that solvers ship. With -DMAIN, a
 * program that loads it globally or privately, or that has only weak references to MPI if no library is named. */
#include <dlfcn.h>
#include <stdio.h>

typedef long L;
#ifdef MAIN
__attribute__((weak)) int MPI_Init(void *, void *), MPI_Barrier(L);

int main(int argc, char **argv) {
    if (argc == 1) return printf("%d\n", MPI_Init && MPI_Init(0, 0) == 0 && MPI_Barrier(0) == 0), 0;
    int (*solve)(void) = dlsym(dlopen(argv[1], RTLD_NOW | (argv[2][0] == 'g' ? RTLD_GLOBAL : RTLD_LOCAL)), "solve");
    return printf("%d\n", solve()), 0;
}
#else
int MPI_Init(void *argc, void *argv) { return 0; }

int MPI_Sendrecv(L a, L b, L c, L d, L e, L f, L g, L h, L i, L j, L k, L status) {
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * status;
}

int start(void) { return MPI_Init(0, 0) + 1; }

int solve(void) { return MPI_Init(0, 0) + MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0); }
#endif
