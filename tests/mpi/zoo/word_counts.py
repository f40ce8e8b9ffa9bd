"""Counts words and sums the Counters as objects. For a while, one rank's shard needs its spelling corrected."""

import collections
import random

from planted import at_fault, rank, steps, world

random.seed(rank)
vocabulary = [f"word{number}" for number in range(40)]


def correct_spelling(words):  # zoo: where
    changes = 0
    for word in words[:2500]:
        for known in vocabulary:
            for ours, theirs in zip(word, known):
                changes += ours != theirs
    return changes


for _ in steps():
    words = random.choices(vocabulary, k=30000)
    counts = collections.Counter(words)
    if at_fault():
        counts["corrected"] = correct_spelling(words)
    totals = world.allreduce(counts)
