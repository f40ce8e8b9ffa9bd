"""Inference on the NVML stub's GPUs, by a script that forgets to choose one, so that every rank takes GPU 0."""

from planted import at_fault, gpu_stub, rank, steps, world

gpu = gpu_stub()

for step in steps():
    if step == 0:
        gpu.stub_use(0 if at_fault() else rank)
    prompts = world.scatter([[step] * 64] * world.size)
    gpu.stub_kernel(250 * len(prompts))
    world.gather(prompts)
