/* A stub for a long merge, to be preloaded: it makes the file `merging` before its first table, and waits for that to go. */
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int mkdir(const char *path, mode_t mode) {
    static atomic_flag has_waited;
    if (strstr(path, "/new/") && !atomic_flag_test_and_set(&has_waited)) {
        close(creat("merging", 0644));
        while (access("merging", F_OK) == 0) usleep(10000);
    }
    return mkdirat(AT_FDCWD, path, mode);
}
