"""From the same step on, the culprit waits for a licence server, and rank 0 checks its results twice."""

import time

import numpy as np
from planted import at_fault, fault_is_on, rank, steps, world

results = np.linspace(0, 1, 20_000)


def check_again(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        np.sin(results)


for _ in steps():
    time.sleep(0.02)
    if fault_is_on() and rank == 0:
        check_again(0.01)
    world.Barrier()
    if at_fault():
        time.sleep(0.03)  # zoo: where
    world.allreduce(rank)
