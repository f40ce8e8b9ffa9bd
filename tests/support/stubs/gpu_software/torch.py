"""A stub for what `make gpu-check` uses of PyTorch on a GPU. Its kernels run on the NVML stub."""

import ctypes
import types

import nvtx

library = ctypes.CDLL("libnvidia-ml.so.1")
float16 = float32 = None
cuda = types.SimpleNamespace(
    synchronize=lambda: None,
    nvtx=types.SimpleNamespace(range_push=nvtx.push_range, range_pop=nvtx.pop_range),
)


def kernel(is_bound_by_memory):
    library.stub_bind_by_memory(is_bound_by_memory)
    library.stub_kernel(5000)


def rand(*_, **__):
    library.stub_use(0)
    return types.SimpleNamespace(add_=lambda _: kernel(1))


def mm(*_):
    kernel(0)
