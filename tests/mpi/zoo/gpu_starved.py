"""Training that holds the NVML stand-in's GPUs, but spends nearly all its time augmenting images on the CPU."""

import numpy as np
from mpi4py import MPI
from planted import gpu_stand_in, rank, steps, world

gpu = gpu_stand_in()
gpu.stand_in_use(rank)
images = np.random.default_rng(rank).random((32, 256, 256))

for step in steps():
    brightness = np.array([np.sin(image + step).mean() for image in images])
    gpu.stand_in_kernel(300)
    world.Allreduce(MPI.IN_PLACE, brightness)
