"""A manager puts a whole lookup table into every task, though the worker could keep it."""

import time

from planted import fault_is_on, rank, steps, world

table = {number: str(number) for number in range(100_000)}

for step in steps():
    if rank == 0:
        world.send((step, table if fault_is_on() else None), dest=1)  # zoo: where
    else:
        world.recv(source=0)  # zoo: where
        time.sleep(0.004)
    world.Barrier()
