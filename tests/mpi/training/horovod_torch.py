"""Horovod with PyTorch: horovod_torch.py FAULT STEPS. Rank 1 has the fault from half of the steps on."""

import sys
import time
from pathlib import Path

import horovod.torch as hvd
import torch

FAULT, STEPS = sys.argv[1], int(sys.argv[2])
BATCH = 32

hvd.init()
torch.set_num_threads(1)
ONSET = STEPS // 2 if hvd.rank() == 1 else STEPS


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS * BATCH

    def __getitem__(self, index):
        if FAULT == "loader" and index >= ONSET * BATCH:
            time.sleep(0.001)  # loader
        return torch.randn(256)


model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 512))
optimizer = hvd.DistributedOptimizer(torch.optim.SGD(model.parameters(), 0.01), model.named_parameters())
hvd.broadcast_parameters(model.state_dict(), root_rank=0)
for step, batch in enumerate(torch.utils.data.DataLoader(Samples(), batch_size=BATCH)):
    if step == ONSET:
        Path("onset").write_text(str(time.time()))
        if FAULT == "hang":
            time.sleep(3600)  # hang
    if FAULT == "loader":
        # Otherwise a quick machine makes all healthy steps within the first second, which passes for start-up.
        time.sleep(0.01)
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
