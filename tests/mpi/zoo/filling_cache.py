"""Healthy: a cache of decoded tiles fills during the first seconds, and then stays level."""

import functools

import numpy as np
from planted import steps, world


@functools.lru_cache(maxsize=200)
def tile(number):
    return np.sin(np.full(120_000, float(number)))


for step in steps():
    brightness = sum(np.cos(tile(step)).mean() for _ in range(12))
    world.allreduce(float(brightness))
