/* A stub for a busy metadata server: slow_metadata MOUNT shows a file and a folder, and takes its time over each question. */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fuse3/fuse.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DELAY_US = 50000 };

static int slowly(int result) {
    usleep(DELAY_US);
    return result;
}

static void *start(struct fuse_conn_info *connection, struct fuse_config *configuration) {
    configuration->entry_timeout = configuration->attr_timeout = 0;
    return NULL;
}

static int describe(const char *path, struct stat *about, struct fuse_file_info *file) {
    int is_folder = !strcmp(path, "/") || !strcmp(path, "/folder");
    *about = (struct stat){.st_mode = (is_folder ? S_IFDIR : S_IFREG) | 0777, .st_nlink = 1};
    return slowly(is_folder || !strcmp(path, "/file") ? 0 : -ENOENT);
}

int main(int argc, char **argv) {
    struct fuse_operations operations = {.init = start, .getattr = describe};
    char *arguments[] = {argv[0], "-f", "-s", argv[1]};
    return fuse_main(4, arguments, &operations, NULL);
}
