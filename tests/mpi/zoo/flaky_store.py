"""One rank's requests to an object store time out at random moments, all through the run."""

import random
import time

from planted import at_fault, steps, world

chance = random.Random(5)
next_timeout = 40


def retry():
    time.sleep(chance.uniform(0.4, 0.8))  # zoo: where


for step in steps():
    time.sleep(0.015)
    if step == next_timeout:
        next_timeout += chance.randint(45, 130)
        if at_fault():
            retry()
    world.Barrier()
