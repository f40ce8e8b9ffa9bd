"""Training on sequences. Once batches are no longer balanced by length, one rank gets most of each step's tokens."""

import random

import numpy as np
from mpi4py import MPI
from planted import fault_is_on, rank, ranks, steps, world

TOKENS_PER_RANK = 120
recurrent = np.random.default_rng(0).normal(size=(128, 128)) / 11
shuffler = random.Random(7)


def unroll(tokens):  # zoo: where
    state = np.ones((128, 128))
    for _ in range(tokens):
        state = np.tanh(state @ recurrent)
    return state


for _ in steps():
    tokens = TOKENS_PER_RANK
    if fault_is_on():
        short = TOKENS_PER_RANK // 6
        tokens = ranks * (TOKENS_PER_RANK - short) + short if shuffler.randrange(ranks) == rank else short
    world.Allreduce(MPI.IN_PLACE, unroll(tokens))
