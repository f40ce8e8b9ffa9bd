"""Training in which one rank alone decides to checkpoint, and enters a barrier while the others reduce."""

import numpy as np
from mpi4py import MPI
from planted import at_fault, rank, steps, world

weights = np.random.default_rng(rank).random(400_000)

for _ in steps():
    loss = np.array([np.sin(weights).mean()])
    if at_fault():
        world.Barrier()  # zoo: where
    world.Allreduce(MPI.IN_PLACE, loss)  # zoo: where
