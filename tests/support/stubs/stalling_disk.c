/* A stub for a disk that stops answering, to be preloaded: from the third on, no write to a recording returns. */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *bytes, size_t count) {
    static int writes;
    char link[40], path[4096] = "";
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".perfmpi") && ++writes >= 3)
        for (;;) pause();
    return syscall(SYS_write, file, bytes, count);
}
