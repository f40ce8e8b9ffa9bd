"""Islands of a genetic search pass migrants round a ring. One drops its send requests, which slows nothing yet."""

import numpy as np
from planted import at_fault, rank, ranks, steps, world

population = np.random.default_rng(rank).random((5000, 32))
migrants, arrivals = np.zeros((8, 32)), np.zeros((8, 32))

for _ in steps():
    for _ in range(4):
        fitness = np.cos(population).sum(axis=1)
    migrants[:] = population[fitness.argsort()[-8:]]
    sends = [world.Isend(migrant, (rank + 1) % ranks) for migrant in migrants]  # zoo: where
    for arrival in arrivals:
        world.Recv(arrival, (rank - 1) % ranks)
    if not at_fault():
        for send in sends:
            send.Wait()
    world.Barrier()
    population[:8] = arrivals
