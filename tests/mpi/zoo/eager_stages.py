"""A pipeline of small messages, whose first stages run ahead when a later one begins to wait for a service."""

import time

from planted import at_fault, rank, ranks, steps, world


def look_up(record):
    time.sleep(0.012)  # zoo: where
    return record


for step in steps():
    record = world.recv(source=rank - 1) if rank else step
    time.sleep(0.005)
    if at_fault():
        record = look_up(record)
    if rank + 1 < ranks:
        world.send(record, dest=rank + 1)
