/* Loads the library argv[1] as a notebook does. Another thread may be walking the old environment, which must stay as it is. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern char **environ;

int main(int argc, char **argv) {
    char *copy[1000];
    int count = 0;
    /* From now on the array is one that setenv may change or free. */
    setenv("FIRST", "1", 1);
    char **old = environ;
    while (old[count]) count++;
    memcpy(copy, old, (count + 1) * sizeof *old);
    if (!dlopen(argv[1], RTLD_NOW)) return 1;
    int is_intact = memcmp(copy, old, (count + 1) * sizeof *old) == 0;
    setenv("LAST", "2", 1);
    printf("%d %s %s %s\n", is_intact, getenv("FIRST"), getenv("LAST"), getenv("NVTX_INJECTION64_PATH"));
}
