/* A stub for a cluster's file system, to be preloaded. As with Lustre's localflock, no lock is seen by anyone else.
 *
 * STUB_MEANWHILE  a command that runs once, just before a file of a dataset's counters is first opened
 * STUB_QUOTA      a part of a path: closing such a file after writing reports an exceeded quota, as NFS does
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int flock(int file, int operation) { return 0; }

static void run_meanwhile(void) {
    if (system("command=$STUB_MEANWHILE; unset STUB_MEANWHILE; eval \"$command\" >/dev/null") != 0) abort();
}

int open64(const char *path, int flags, ...) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    if (getenv("STUB_MEANWHILE") && strstr(path, "/counters/part-")) pthread_once(&once, run_meanwhile);
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int close(int file) {
    const char *name = getenv("STUB_QUOTA");
    char link[40], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    int is_written = (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY;
    int is_over = name && is_written && readlink(link, path, sizeof path - 1) > 0 && strstr(path, name);
    int result = syscall(SYS_close, file);
    if (is_over) errno = EDQUOT;
    return is_over ? -1 : result;
}
