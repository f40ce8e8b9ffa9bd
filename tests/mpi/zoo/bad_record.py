"""Sums records as objects. One rank meets a bad one, raises, and waits in MPI_Finalize while the others wait for it."""

from planted import at_fault, steps, world


def total(records):
    return sum(float(record) for record in records)  # zoo: where


for step in steps():
    records = [str(step + number) for number in range(20_000)] + ["n/a"] * at_fault()
    world.allreduce(total(records))  # zoo: where
