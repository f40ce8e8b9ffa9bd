"""Uses a hooked model in the ways that hooks tend to break."""

import contextlib
import copy
import io

import perfmpi
import torch
from torch.utils.checkpoint import checkpoint


class Checkpointed(torch.nn.Linear):
    def forward(self, inputs):
        return checkpoint(super().forward, inputs, use_reentrant=True)


def train(model, *optimizers):
    model(torch.ones(2, 4, requires_grad=True)).sum().backward()
    for optimizer in optimizers:
        optimizer.step()


model = Checkpointed(4, 1)
optimizers = [torch.optim.SGD([model.weight]), torch.optim.Adam([model.bias])]
with perfmpi.hook_torch(model, *optimizers), perfmpi.hook_torch(model, *optimizers):
    for _ in range(3):
        train(model, *optimizers)
    with contextlib.suppress(RuntimeError):
        model(torch.ones(5))
    torch.save(copy.deepcopy(model), io.BytesIO())
train(model, *optimizers)

plain = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(plain.parameters())
compiled = torch.compile(plain, fullgraph=True, backend="eager")
with perfmpi.hook_torch(plain), perfmpi.hook_torch(compiled, optimizer):
    train(compiled, optimizer)
