"""Data-parallel training on the NVML stand-in's GPUs. One of them overheats, and its clock is cut."""

import numpy as np
from mpi4py import MPI
from planted import at_fault, gpu_stand_in, rank, steps, world

gpu = gpu_stand_in()
gpu.stand_in_use(rank)
gradients = np.zeros(20_000)

for _ in steps():
    if at_fault():
        gpu.stand_in_overheat(570)
    gpu.stand_in_kernel(7000)  # zoo: where
    gpu.stand_in_kernel(13000)  # zoo: where
    world.Allreduce(MPI.IN_PLACE, gradients)
