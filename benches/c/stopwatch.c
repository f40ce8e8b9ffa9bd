/* Sums the time inside some MPI functions. With one copy preloaded before a profiler and one after it, the difference
 * is what the profiler adds to the calls of a real program, cold caches and all. SIDE names the copy. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

static long calls, calls_ns, start_and_end_ns;

static long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l
#define TIMED(name, clock, total)                              \
    int name(WORDS) {                                          \
        static int (*next)(WORDS);                             \
        if (!next) next = dlsym(RTLD_NEXT, #name);             \
        long start = now(clock);                               \
        int result = next(a, b, c, d, e, f, g, h, i, j, k, l); \
        total += now(clock) - start, calls++;                  \
        return result;                                         \
    }
#define CALL(name) TIMED(MPI_##name, CLOCK_MONOTONIC, calls_ns)
/* These two wait for the profiler's threads, which is no CPU time of the caller's. */
#define START_OR_END(name) TIMED(MPI_##name, CLOCK_THREAD_CPUTIME_ID, start_and_end_ns)

START_OR_END(Init) START_OR_END(Init_thread) START_OR_END(Finalize)
CALL(Send) CALL(Isend) CALL(Recv) CALL(Irecv) CALL(Sendrecv) CALL(Wait) CALL(Waitall) CALL(Mprobe) CALL(Mrecv)
CALL(Allreduce) CALL(Bcast) CALL(Barrier) CALL(Reduce) CALL(Scan)

__attribute__((destructor)) static void print(void) {
    if (calls) dprintf(1, "stopwatch " SIDE " %ld %ld\n", calls, calls_ns + start_and_end_ns);
}
