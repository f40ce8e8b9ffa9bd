/* Replicas of an Ising model that compare energies with a neighbour. Whatever slows it comes from outside. */
#include "planted.h"

enum { SIDE = 128 };
static signed char spins[SIDE][SIDE];

static int sweep(uint64_t *random) {
    int energy = 0;
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++) {
            int around = spins[(i + 1) % SIDE][j] + spins[(i + SIDE - 1) % SIDE][j] + spins[i][(j + 1) % SIDE] +
                         spins[i][(j + SIDE - 1) % SIDE];
            int bond = spins[i][j] * around, flips = (int)(draw(random) % 16) > 3 * bond + 2;
            spins[i][j] *= 1 - 2 * flips;
            energy -= bond;
        }
    return energy;
}

int main(void) {
    planted_init();
    uint64_t random = 12345 + rank;
    memset(spins, 1, sizeof spins);
    while (next_step()) {
        int energy = 0;
        for (int i = 0; i < 200; i++) energy = sweep(&random);
        MPI_Sendrecv_replace(&energy, 1, MPI_INT, (rank + 1) % ranks, 0, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
