"""Data-parallel training of a small neural network, with numpy and mpi4py.

Part-way through, one rank falls behind: it starts to keep the examples that it gets wrong, and scores them all again
on every step.
"""

from __future__ import annotations

import argparse
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # One rank, one thread. Must come before numpy is loaded.

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

Array = NDArray[np.float64]
Labels = NDArray[np.int64]

INPUTS, HIDDEN, CLASSES = 64, 128, 10
BATCH = 256
LEARNING_RATE = 0.2
MOST_HARD_BATCHES = 12


class Network:
    """Two layers, whose weights and gradients each lie in one flat array, so that one call can reduce them."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.weights = rng.normal(0, 0.1, INPUTS * HIDDEN + HIDDEN * CLASSES)
        self.first = self.weights[: INPUTS * HIDDEN].reshape(INPUTS, HIDDEN)
        self.second = self.weights[INPUTS * HIDDEN :].reshape(HIDDEN, CLASSES)

    def forward(self, inputs: Array) -> tuple[Array, Array]:
        hidden = np.tanh(inputs @ self.first)
        scores = np.exp(hidden @ self.second)
        return hidden, scores / scores.sum(axis=1, keepdims=True)

    def gradient(self, inputs: Array, labels: Labels) -> tuple[float, Array]:
        hidden, error = self.forward(inputs)
        loss = -np.log(error[np.arange(len(labels)), labels]).mean()
        error[np.arange(len(labels)), labels] -= 1
        first = inputs.T @ (error @ self.second.T * (1 - hidden**2))
        return float(loss), np.concatenate([first.ravel(), (hidden.T @ error).ravel()]) / len(labels)


def rescore(network: Network, hard_batches: list[Array]) -> float:
    return sum(float(network.forward(inputs)[1].max(axis=1).mean()) for inputs in hard_batches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--slow-rank", type=int, default=2, help="the rank that falls behind; -1 for none")
    options = parser.parse_args()

    world = MPI.COMM_WORLD
    rng = np.random.default_rng(world.rank)
    network = Network(rng)
    world.Bcast(network.weights)
    teacher = world.bcast(rng.normal(size=(INPUTS, CLASSES)))
    hard_batches: list[Array] = []

    for step in range(1, options.steps + 1):
        inputs = rng.normal(size=(BATCH, INPUTS))
        loss, gradient = network.gradient(inputs, (inputs @ teacher).argmax(axis=1))
        if world.rank == min(options.slow_rank, world.size - 1) and step > options.steps // 2:
            hard_batches = [*hard_batches, inputs][-MOST_HARD_BATCHES:]
            rescore(network, hard_batches)
        world.Allreduce(MPI.IN_PLACE, gradient)
        network.weights -= LEARNING_RATE / world.size * gradient

        if step % max(options.steps // 5, 1) == 0:
            mean_loss = world.allreduce(loss) / world.size
            if world.rank == 0:
                print(f"step {step}: loss {mean_loss:.3f}", flush=True)


if __name__ == "__main__":
    main()
