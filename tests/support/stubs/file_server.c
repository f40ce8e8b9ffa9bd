/* A stub for an NFS server: file_server MOUNT FOLDER shows the folder there, and the kernel holds writes back as an NFS client does. */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <sys/stat.h>
#include <unistd.h>

static int folder;

static int result(int value) { return value < 0 ? -errno : value; }
static const char *inside(const char *path) { return path[1] ? path + 1 : "."; }

static void *start(struct fuse_conn_info *connection, struct fuse_config *configuration) {
    connection->want |= FUSE_CAP_WRITEBACK_CACHE;
    return NULL;
}

static int describe(const char *path, struct stat *about, struct fuse_file_info *file) {
    return result(fstatat(folder, inside(path), about, 0));
}

static int make_folder(const char *path, mode_t mode) { return result(mkdirat(folder, inside(path), mode)); }

static int create(const char *path, mode_t mode, struct fuse_file_info *file) {
    int descriptor = openat(folder, inside(path), O_RDWR | O_CREAT | O_EXCL, mode);
    file->fh = descriptor;
    return descriptor < 0 ? -errno : 0;
}

static int load(const char *path, char *bytes, size_t count, off_t offset, struct fuse_file_info *file) {
    return result(pread(file->fh, bytes, count, offset));
}

static int store(const char *path, const char *bytes, size_t count, off_t offset, struct fuse_file_info *file) {
    return result(pwrite(file->fh, bytes, count, offset));
}

static int set_times(const char *path, const struct timespec times[2], struct fuse_file_info *file) { return 0; }

int main(int argc, char **argv) {
    struct fuse_operations operations = {
        .init = start, .getattr = describe, .mkdir = make_folder, .create = create, .read = load, .write = store, .utimens = set_times,
    };
    folder = open(argv[2], O_RDONLY | O_DIRECTORY);
    char *arguments[] = {argv[0], "-f", "-s", argv[1]};
    return fuse_main(4, arguments, &operations, NULL);
}
