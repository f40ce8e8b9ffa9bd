/* Uses no MPI. Marks `steps` or `regions` for argv[2] hundredths of a second, and then ends as argv[3] says. */
#include <perfmpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    for (int round = 0; round < atoi(argv[2]); round++) {
        perfmpi_region_begin("work");
        usleep(10000);
        perfmpi_region_end();
        if (strcmp(argv[1], "steps") == 0) perfmpi_step();
    }
    if (strcmp(argv[3], "_exit") == 0) _exit(0);
    if (strcmp(argv[3], "exec") == 0) execlp("true", "true", NULL);
    return raise(atoi(argv[3]));
}
