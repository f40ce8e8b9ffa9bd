/* Forks again and again while the recorder's threads are busy. Each child annotates, allocates and runs the exit handlers. */
#include <assert.h>
#include <mpi.h>
#include <perfmpi.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int round = 0; round < 100; round++) {
        for (int call = 0; call < 2000; call++) MPI_Barrier(MPI_COMM_SELF);
        perfmpi_value("parent", round);
        int status;
        pid_t child = fork();
        if (child == 0) {
            alarm(20);
            perfmpi_value("child", round);
            perfmpi_step();
            exit(malloc(1 << 20) ? 7 : 1);
        }
        assert(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
    }
    return MPI_Finalize();
}
