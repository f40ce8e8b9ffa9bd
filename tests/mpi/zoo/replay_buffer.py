"""Reinforcement learning. One rank stops evicting episodes, so its memory rises, and with it the cost of sampling."""

import numpy as np
from mpi4py import MPI
from planted import at_fault, rank, steps, world

generator = np.random.default_rng(rank)
episodes = []


def play():
    return np.sin(np.sin(np.sin(np.sin(generator.random(250_000)))))


def priorities():  # zoo: where
    return [episode[::64].sum() for episode in episodes]


for _ in steps():
    episodes.append(play())  # zoo: where
    if not at_fault():
        del episodes[:-4]
    world.Allreduce(MPI.IN_PLACE, np.array([max(priorities())]), MPI.MAX)
