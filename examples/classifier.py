"""Trains a small classifier with PyTorch's DDP, on the CPU. It has a mistake, which docs/tutorial.md finds."""

import statistics
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, TensorDataset

FEATURES, CLASSES, BATCH, EPOCHS = 256, 10, 128, 12
LEARNING_RATE = 1e-4


def make_loader() -> DataLoader[tuple[torch.Tensor, ...]]:
    inputs = torch.randn(100 * BATCH, FEATURES)
    labels = inputs[:, :CLASSES].argmax(dim=1)
    return DataLoader(TensorDataset(inputs, labels), batch_size=BATCH, shuffle=True)


def typical_loss(history: list[float]) -> float:
    return statistics.median(history)


def main() -> None:
    dist.init_process_group("gloo")
    torch.manual_seed(dist.get_rank())
    loader = make_loader()
    layers = torch.nn.Sequential(torch.nn.Linear(FEATURES, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, CLASSES))
    model = torch.nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE)
    history: list[float] = []
    best = float("inf")

    for epoch in range(1, EPOCHS + 1):
        for inputs, labels in loader:
            losses = torch.nn.functional.cross_entropy(model(inputs), labels, reduction="none")
            optimizer.zero_grad()
            losses.mean().backward()
            optimizer.step()
            if dist.get_rank() == 0:
                history += losses.tolist()
                best = min(best, typical_loss(history))
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: best loss {best:.3f}", flush=True)
    dist.destroy_process_group()
    # PyTorch aborts if Python ends while a worker of Gloo still holds a tensor.
    time.sleep(0.3)


if __name__ == "__main__":
    main()
