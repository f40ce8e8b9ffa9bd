"""Six steps of DDP on the CPU under PyTorch's profiler. The last rank's loader is slow."""

import json
import time
from pathlib import Path

import torch
import torch.distributed
from torch.profiler import profile, record_function, schedule, tensorboard_trace_handler

torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
save = tensorboard_trace_handler("traces", use_gzip=rank == 0)

with profile(schedule=schedule(wait=1, warmup=1, active=6, repeat=1), on_trace_ready=save, with_stack=True) as profiler:
    for step in range(8):
        with record_function("load"):
            time.sleep(0.05 if rank == torch.distributed.get_world_size() - 1 else 0.01)
        model(torch.ones(8, 64)).sum().backward()
        optimizer.step()
        if step == 7:
            # Gloo's thread must close its range first, or the profiler's trace and its totals end it differently.
            time.sleep(0.5)
        profiler.step()

totals = {row.key: [row.count, row.cpu_time_total] for row in profiler.key_averages()}
Path(f"totals.{rank}").write_text(json.dumps(totals))
torch.distributed.destroy_process_group()
# PyTorch aborts if Python ends while a worker of Gloo still holds a tensor.
time.sleep(0.3)
