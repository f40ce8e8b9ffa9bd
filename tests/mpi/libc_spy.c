/* To be preloaded. At exit, prints what perfmpi has asked of the environment and of malloc. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

extern char **environ;
extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
static atomic_long reads, writes, bytes;

static int is_on_our_thread(void) {
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    return strncmp(name, "perfmpi-", 8) == 0;
}

static int is_our_code(void *address) {
    Dl_info library;
    return dladdr(address, &library) && strstr(library.dli_fname, "libperfmpi");
}

static void count(size_t size, void *caller) {
    if (is_on_our_thread() || (size > 1024 && is_our_code(caller))) bytes += size;
}

void *malloc(size_t size) { return count(size, __builtin_return_address(0)), __libc_malloc(size); }
void *calloc(size_t items, size_t size) { return count(items * size, __builtin_return_address(0)), __libc_calloc(items, size); }
void *realloc(void *old, size_t size) { return count(size, __builtin_return_address(0)), __libc_realloc(old, size); }

char *getenv(const char *name) {
    size_t length = strlen(name);
    reads += is_on_our_thread();
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
    return NULL;
}

int setenv(const char *name, const char *value, int overwrite) {
    writes += is_our_code(__builtin_return_address(0));
    int (*real)(const char *, const char *, int) = dlsym(RTLD_NEXT, "setenv");
    return real(name, value, overwrite);
}

__attribute__((destructor)) static void tell(void) { printf("spy %ld %ld %ld\n", reads, writes, bytes); }
