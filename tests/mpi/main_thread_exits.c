/* Leaves by pthread_exit, so that the last thread to end flushes its output. */
#include <perfmpi.h>
#include <pthread.h>
#include <stdio.h>

int main(void) {
    perfmpi_value("loss", 1);
    printf("done");
    pthread_exit(NULL);
}
