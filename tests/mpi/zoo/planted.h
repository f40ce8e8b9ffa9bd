/* What the zoo's C programs share: the steps, when and where the fault is on, and the program's own account of the run.
 * The ZOO_ variables and the truth file are described in tests/zoo/truth.py. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <perfmpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int rank, ranks, step = -1;
static struct { int steps, from, until, culprit, marks; FILE *truth; } plan;

static inline void require(int holds, const char *what) {
    if (!holds) perror(what), MPI_Abort(MPI_COMM_WORLD, 1);
}

static inline int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

static inline void note(const char *event) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    fprintf(plan.truth, "%s %.6f\n", event, now.tv_sec + now.tv_nsec / 1e9);
    /* Steps stay in the buffer, so that the account does not look like I/O. */
    if (strcmp(event, "step")) fflush(plan.truth);
}

static inline void planted_init(void) {
    static char buffer[1 << 20];
    char name[64];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    plan.steps = setting("ZOO_STEPS", 100), plan.marks = setting("ZOO_MARKS", 0);
    plan.from = setting("ZOO_FROM", plan.steps), plan.until = setting("ZOO_UNTIL", plan.steps);
    plan.culprit = setting("ZOO_CULPRITS", 0) >> rank & 1;
    snprintf(name, sizeof name, "truth.%d.%d", rank, getpid());
    require((plan.truth = fopen(name, "w")) != NULL, name);
    setvbuf(plan.truth, buffer, _IOFBF, sizeof buffer);
    note("start");
}

static inline int next_step(void) {
    if (step >= 0) note("step");
    if (step >= 0 && plan.marks) perfmpi_step();
    if (++step == plan.steps) return note("end"), 0;
    if (step == plan.from) note("onset");
    if (step == plan.until) note("recovery");
    return 1;
}

static inline int fault_is_on(void) { return plan.from <= step && step < plan.until; }
static inline int at_fault(void) { return plan.culprit && fault_is_on(); }

/* From 0 at the onset to 1 at the end, on the ranks at fault. */
static inline double creep(void) { return at_fault() ? (double)(step - plan.from) / (plan.until - plan.from) : 0; }

static inline uint64_t draw(uint64_t *state) {
    return *state ^= *state << 13, *state ^= *state >> 7, *state ^= *state << 17;
}

/* A fixed amount of arithmetic: a unit takes about a millisecond. */
static inline double crunch(double units) {
    static volatile uint64_t kept = 88172645463325252;
    uint64_t state = kept;
    for (long round = units * 600000; round > 0; round--) draw(&state);
    kept = state;
    return (state >> 11) / 0x1p53;
}

/* A function of support/stubs/nvml.c. */
static inline void *stub(const char *name) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    void *function = library ? dlsym(library, name) : NULL;
    require(function != NULL, name);
    return function;
}

static inline void gpu_use(int gpu) { ((void (*)(int))stub("stub_use"))(gpu); }
static inline void gpu_kernel(int microseconds) { ((void (*)(int))stub("stub_kernel"))(microseconds); }
static inline void gpu_overheat(int mhz) { ((void (*)(int))stub("stub_overheat"))(mhz); }
