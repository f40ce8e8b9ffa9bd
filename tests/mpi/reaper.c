/* Starts two workers and waits for all its children. With arguments, it becomes that command as a subreaper instead. */
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int reaped = 0;
    if (argc > 1) return prctl(PR_SET_CHILD_SUBREAPER, 1) || execvp(argv[1], argv + 1);
    for (int worker = 0; worker < 2; worker++)
        if (fork() == 0) usleep(600000), _exit(0);
    while (wait(NULL) > 0) reaped++;
    printf("%d\n", reaped);
}
