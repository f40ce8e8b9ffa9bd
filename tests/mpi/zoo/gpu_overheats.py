"""Data-parallel training on the NVML stub's GPUs. One of them overheats, and its clock is cut."""

import numpy as np
from mpi4py import MPI
from planted import at_fault, gpu_stub, rank, steps, world

gpu = gpu_stub()
gpu.stub_use(rank)
gradients = np.zeros(20_000)

for _ in steps():
    if at_fault():
        gpu.stub_overheat(570)
    gpu.stub_kernel(7000)  # zoo: where
    gpu.stub_kernel(13000)  # zoo: where
    world.Allreduce(MPI.IN_PLACE, gradients)
