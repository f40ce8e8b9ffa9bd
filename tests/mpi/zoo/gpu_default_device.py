"""Inference on the NVML stand-in's GPUs, by a script that forgets to choose one, so that every rank takes GPU 0."""

from planted import at_fault, gpu_stand_in, rank, steps, world

gpu = gpu_stand_in()

for step in steps():
    if step == 0:
        gpu.stand_in_use(0 if at_fault() else rank)
    prompts = world.scatter([[step] * 64] * world.size)
    gpu.stand_in_kernel(250 * len(prompts))
    world.gather(prompts)
