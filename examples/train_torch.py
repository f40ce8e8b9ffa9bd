"""Data-parallel training of a small convolutional network on the CPU, with PyTorch and mpi4py.

Part-way through, one rank falls behind: its loader starts to blur every batch, over and over.
"""

from __future__ import annotations

import argparse

import perfmpi
import torch
from mpi4py import MPI

SIDE, CLASSES, BATCH = 16, 10, 64
BLURS = 40


def blur(images: torch.Tensor) -> torch.Tensor:
    for _ in range(BLURS):
        images = 0.99 * images + 0.01 * torch.nn.functional.avg_pool2d(images, 3, stride=1, padding=1)
    return images


@perfmpi.region("load")
def load(patterns: torch.Tensor, blurs: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """Each image is its class's pattern under heavy noise."""
    labels = torch.randint(CLASSES, (BATCH,))
    images = patterns[labels] + 3 * torch.randn(BATCH, 1, SIDE, SIDE)
    return blur(images) if blurs else images, labels


def average_gradients(model: torch.nn.Module, world: MPI.Intracomm) -> None:
    gradients = [parameter.grad for parameter in model.parameters()]
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    world.Allreduce(MPI.IN_PLACE, flat.numpy())
    for gradient, summed in zip(gradients, flat.split([gradient.numel() for gradient in gradients])):
        gradient.copy_(summed.view_as(gradient) / world.size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1200)
    parser.add_argument("--slow-rank", type=int, default=1, help="the rank that falls behind; -1 for none")
    options = parser.parse_args()

    world = MPI.COMM_WORLD
    torch.set_num_threads(1)
    torch.manual_seed(0)  # All ranks start with the same patterns and weights, and then draw their own batches.
    patterns = torch.randn(CLASSES, 1, SIDE, SIDE)
    layers = [torch.nn.Conv2d(1, 16, 3, padding=1), torch.nn.ReLU(), torch.nn.Flatten()]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(16 * SIDE * SIDE, CLASSES))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.002, momentum=0.9)
    torch.manual_seed(1 + world.rank)

    perfmpi.hook_torch(model, optimizer)

    for step in range(1, options.steps + 1):
        images, labels = load(patterns, world.rank == options.slow_rank and step > options.steps // 2)
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        with perfmpi.region("average"):
            average_gradients(model, world)
        optimizer.step()
        perfmpi.value("loss", loss)
        if world.rank == 0 and (step == 1 or step % max(options.steps // 4, 1) == 0):
            print(f"step {step}: loss {loss.item():.3f}", flush=True)


if __name__ == "__main__":
    main()
