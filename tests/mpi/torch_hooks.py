"""Uses a hooked model in the ways that hooks tend to break. The argument names one."""

import contextlib
import copy
import gc
import inspect
import io
import pickle
import sys
import weakref

import perfmpi
import torch
from torch.utils.checkpoint import checkpoint


class Checkpointed(torch.nn.Linear):
    def forward(self, inputs):
        return checkpoint(super().forward, inputs, use_reentrant=True)


class Unhashable(torch.nn.Linear):
    __hash__ = None


class Wrapped:
    """An optimiser as Accelerate and DeepSpeed give it: it has a step, and no hooks."""

    def __init__(self, inner):
        self.inner = inner

    def step(self):
        self.inner.step()


class Forwarding:
    """Its step is a method of another object."""

    def __init__(self, inner):
        self.inner = inner
        self.step = inner.step


def train(model, *optimizers):
    model(torch.ones(2, 4, requires_grad=True)).sum().backward()
    for optimizer in optimizers:
        optimizer.step()


def sgd(*parameters):
    return torch.optim.SGD(parameters, lr=0.1)


def training():
    model = Checkpointed(4, 1)
    optimizers = [sgd(model.weight), torch.optim.Adam([model.bias])]
    schedulers = [torch.optim.lr_scheduler.StepLR(optimizers[0], 1)]
    with perfmpi.hook_torch(model, *optimizers), perfmpi.hook_torch(model, *optimizers):
        schedulers.append(torch.optim.lr_scheduler.StepLR(optimizers[1], 1))
        with contextlib.suppress(RuntimeError):
            model(torch.ones(5))
        for _ in range(3):
            train(model, *optimizers)
            for scheduler in schedulers:
                scheduler.step()
    train(model, *optimizers)


def doubled(_module, _inputs, output):
    return 2 * output


def saved(model):
    torch.save(model, file := io.BytesIO())
    return file.getvalue()


def copies():
    model = torch.nn.Linear(4, 1)
    optimizer, own_hook = sgd(*model.parameters()), model.register_forward_hook(doubled)
    unhooked = saved(model)
    perfmpi.hook_torch(model, optimizer)
    assert saved(model) == unhooked
    assert b"perfmpi" not in pickle.dumps([model, optimizer])
    twin, inputs = copy.deepcopy(model), torch.ones(4)
    own_hook.remove()
    assert twin(inputs) == 2 * model(inputs)
    torch.jit.script(model)(inputs)
    torch.jit.script(torch.nn.Sequential(model))(inputs)
    train(model, optimizer)

    references = [weakref.ref(model), weakref.ref(optimizer)]
    del model, optimizer
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def copied_optimizers():
    for wrap in (Wrapped, Forwarding, lambda optimizer: optimizer):
        model = torch.nn.Linear(4, 1)
        optimizer = wrap(sgd(*model.parameters()))
        signature = inspect.signature(optimizer.step)
        with perfmpi.hook_torch(model, optimizer), perfmpi.hook_torch(model, optimizer):
            assert inspect.signature(optimizer.step) == signature
            assert pickle.loads(pickle.dumps(torch.autograd.backward)) is torch.autograd.backward
            train(model, optimizer)
            bias = model.bias.item()
            twin, twins_optimizer = copy.deepcopy((model, optimizer))
            train(twin, twins_optimizer)
            assert (model.bias.item(), twin.bias.item() < bias) == (bias, True)


def unusual_objects():
    model = Unhashable(4, 1)
    optimizer = Wrapped(sgd(model.weight))
    with perfmpi.hook_torch(model, optimizer):
        train(model, optimizer)
        assert b"perfmpi" not in pickle.dumps(optimizer)
    scripted = torch.jit.script(torch.nn.Linear(4, 1))
    optimizer = sgd(*scripted.parameters())
    with perfmpi.hook_torch(scripted, optimizer):
        train(scripted, optimizer)


def compiling():
    plain = torch.nn.Linear(4, 1)
    optimizer = sgd(*plain.parameters())
    compiled = torch.compile(plain, fullgraph=True, backend="eager")
    with perfmpi.hook_torch(plain), perfmpi.hook_torch(compiled, optimizer):
        train(compiled, optimizer)


globals()[sys.argv[1]]()
