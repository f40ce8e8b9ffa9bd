"""DDP on Gloo, with no annotation: ddp.py FAULT STEPS. Rank 1 has the fault from half of the steps on."""

import atexit
import datetime
import multiprocessing
import os
import random
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

FAULT, STEPS = sys.argv[1], int(sys.argv[2])
BATCH = 32
# Healthy steps keep this pace, as they would on a GPU, however the speed of a shared machine drifts.
MIN_STEP_S = 0.016


class Samples(torch.utils.data.Dataset):
    def __init__(self, batches, slow_from):
        self.batches, self.slow_from = batches, slow_from

    def __len__(self):
        return self.batches * BATCH

    def __getitem__(self, index):
        if index >= self.slow_from * BATCH:
            time.sleep(0.002)  # loader
        return torch.randn(256)


def evaluate(model):
    with torch.no_grad():
        batches = torch.utils.data.DataLoader(Samples(60, 60), batch_size=BATCH)
        dist.all_reduce(sum(model(batch).square().mean() for batch in batches))


def train():
    rank = dist.get_rank()
    torch.set_num_threads(1)
    layers = [nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10)]
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
    # Two optimisers share one backward pass, and so one step.
    optimizers = [torch.optim.SGD(part.parameters(), 0.01) for part in (model.module[:1], model.module[1:])]
    onset = STEPS // 2 if rank == 1 else STEPS
    data = Samples(STEPS, onset if FAULT in ("loader", "workers") else STEPS)
    workers = {"num_workers": 1, "multiprocessing_context": multiprocessing.get_context("fork")}
    loader = torch.utils.data.DataLoader(data, batch_size=BATCH, **workers if FAULT == "workers" else {})
    lengths = random.Random(rank)
    if FAULT.endswith("_aborts"):
        # PyTorch does this now and then on its way out.
        sys.excepthook = lambda *_: os.abort()
    if FAULT in ("timeout", "barrier"):
        dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=4))
    for step, batch in enumerate(loader):
        began = time.perf_counter()
        if FAULT == "all_raise" and step == STEPS // 2:
            # Rank 0 is slow to shut down, so the launcher stops it first.
            atexit.register(time.sleep, 60 if rank == 0 else 0)
            raise ValueError("a bug")
        if FAULT == "obeys" and step == STEPS // 2 and rank == 0:
            atexit.register(time.sleep, 2)
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
            time.sleep(3600)
        if step == onset:
            Path("onset").write_text(str(time.time()))
            if FAULT in ("hang", "timeout"):
                time.sleep(3600)  # hang
            if FAULT in ("raise", "obeys"):
                raise ValueError("a bad record")
            if FAULT.startswith("runs_out"):
                return
            if FAULT == "barrier":
                dist.barrier()  # barrier
        if FAULT == "runs_out_and_a_future_aborts":
            dist.all_reduce(torch.ones(1), async_op=True).get_future().wait()
        if FAULT == "lengths":
            batch = batch.repeat(lengths.choice([1, 1, 31]) if step >= STEPS // 2 else 11, 1)
        model.zero_grad()
        model(batch).square().mean().backward()  # backward
        for optimizer in optimizers:
            optimizer.step()
        if FAULT == "future":
            if step >= onset:
                time.sleep(0.03)  # late
            dist.all_reduce(torch.ones(1), async_op=True).get_future().wait()
        while FAULT in ("routine", "loader", "workers", "future") and time.perf_counter() < began + MIN_STEP_S:
            pass
        if FAULT == "routine" and step % 100 == 99:
            evaluate(model.module)
            if rank == 0:
                torch.save([model.state_dict()] * 20, "checkpoint.pt")
            dist.barrier()
    dist.destroy_process_group()
    # PyTorch aborts if Python ends while a worker of Gloo still holds a tensor.
    time.sleep(0.3)


def spawned(rank):
    dist.init_process_group("gloo", init_method=f"file://{Path.cwd()}/store", rank=rank, world_size=2)
    train()


if __name__ == "__main__":
    if "TORCHELASTIC_RUN_ID" in os.environ:
        dist.init_process_group("gloo")
        train()
    elif launched := os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ.get("SLURM_PROCID"):
        spawned(int(launched))
    else:
        torch.multiprocessing.spawn(spawned, nprocs=2)
