"""Training that waits for its DataLoader."""

import time

import torch


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        sum(number * number for number in range(20_000))  # decode
        return torch.ones(1024)


def train(model, batches):
    end = time.monotonic() + 8
    for batch in batches:
        model(batch).sum().backward()
        if time.monotonic() > end:
            break


layers = [torch.nn.Linear(1024, 1024) for _ in range(4)]
train(torch.nn.Sequential(*layers), torch.utils.data.DataLoader(Images(), batch_size=64, num_workers=1))
