/* A stub for a later moment, or for a host whose clock is wrong, to be preloaded: the wall clock is AHEAD_S seconds ahead. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long ahead_s;

__attribute__((constructor)) static void start(void) { ahead_s = atol(getenv("AHEAD_S")); }

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += ahead_s;
    return result;
}
