"""Quick steps, until one rank's logging server stops answering and every step waits for a time-out."""

import time

from planted import at_fault, steps, world

for _ in steps():
    loss = sum(number * number for number in range(60_000))
    if at_fault():
        time.sleep(0.3)  # zoo: where
    world.allreduce(loss)
