/* A stub for an overloaded file server: slow_mount MOUNT FOLDER MB_PER_S shows the folder there.
   From SIGUSR1 until SIGUSR2, writes go at that rate. */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int folder;
static double bytes_per_us;
static volatile sig_atomic_t is_slow;

static void set_speed(int signal) { is_slow = signal == SIGUSR1; }
static int result(int value) { return value < 0 ? -errno : value; }
static const char *inside(const char *path) { return path[1] ? path + 1 : "."; }

static void *start(struct fuse_conn_info *connection, struct fuse_config *configuration) {
    configuration->hard_remove = 1;
    return NULL;
}

static int describe(const char *path, struct stat *about, struct fuse_file_info *file) {
    return result(file ? fstat(file->fh, about) : fstatat(folder, inside(path), about, 0));
}

static int create(const char *path, mode_t mode, struct fuse_file_info *file) {
    int descriptor = openat(folder, inside(path), file->flags, mode);
    file->fh = descriptor;
    return descriptor < 0 ? -errno : 0;
}

static int open_file(const char *path, struct fuse_file_info *file) { return create(path, 0, file); }
static int close_file(const char *path, struct fuse_file_info *file) { return result(close(file->fh)); }
static int remove_file(const char *path) { return result(unlinkat(folder, inside(path), 0)); }

static int resize(const char *path, off_t size, struct fuse_file_info *file) {
    return file ? result(ftruncate(file->fh, size)) : -ENOSYS;
}

static int load(const char *path, char *bytes, size_t count, off_t offset, struct fuse_file_info *file) {
    return result(pread(file->fh, bytes, count, offset));
}

static int store(const char *path, const char *bytes, size_t count, off_t offset, struct fuse_file_info *file) {
    if (is_slow) usleep(count / bytes_per_us);
    return result(pwrite(file->fh, bytes, count, offset));
}

int main(int argc, char **argv) {
    struct fuse_operations operations = {
        .init = start, .getattr = describe, .create = create, .open = open_file, .release = close_file,
        .unlink = remove_file, .truncate = resize, .read = load, .write = store,
    };
    folder = open(argv[2], O_RDONLY | O_DIRECTORY);
    bytes_per_us = atof(argv[3]);
    signal(SIGUSR1, set_speed);
    signal(SIGUSR2, set_speed);
    char *arguments[] = {argv[0], "-f", "-s", argv[1]};
    return fuse_main(4, arguments, &operations, NULL);
}
