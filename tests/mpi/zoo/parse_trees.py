"""Builds trees of small objects with the collector switched off, until a library on one rank switches it on."""

import gc

from planted import at_fault, steps, world


def parse(tokens):  # zoo: where
    forest = []
    for token in range(tokens):
        forest.append([[token], [], [[]]])
    return forest


gc.disable()
for _ in steps():
    if at_fault():
        gc.enable()
    sizes = world.gather(len(parse(40_000)))
    world.bcast(sizes and sum(sizes))
