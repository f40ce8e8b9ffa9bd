"""Fine-tuning that exchanges all its gradients once the layers are unfrozen. It also leaks a few datatypes, harmlessly."""

import time

import numpy as np
from mpi4py import MPI
from planted import fault_is_on, steps, world

gradients = np.zeros(6_000_000)

for step in steps():
    time.sleep(0.006)
    if step % 15 == 0:
        MPI.DOUBLE.Create_contiguous(4).Commit()
    world.Allreduce(MPI.IN_PLACE, gradients if fault_is_on() else gradients[:1000])  # zoo: where
