"""Training that holds the NVML stub's GPUs, but spends nearly all its time augmenting images on the CPU."""

import numpy as np
from mpi4py import MPI
from planted import gpu_stub, rank, steps, world

gpu = gpu_stub()
gpu.stub_use(rank)
images = np.random.default_rng(rank).random((32, 256, 256))

for step in steps():
    brightness = np.array([np.sin(image + step).mean() for image in images])
    gpu.stub_kernel(300)
    world.Allreduce(MPI.IN_PLACE, brightness)
