"""Nothing goes wrong. Each rank prints the share of its time that each function took."""

import collections
import json
import sys
import time
from pathlib import Path

import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
TEXT = json.dumps(np.linspace(0, 1, 8000).tolist())
WEIGHTS = np.ones((300, 300))
seconds = collections.Counter()


def decode():
    return json.loads(TEXT)  # decode


def rescale(values):
    return [abs(value - 0.5) ** 0.3 for value in values * 5]  # rescale


def multiply():
    return WEIGHTS @ WEIGHTS  # multiply


def exchange(gradient):
    return WORLD.allreduce(gradient)  # exchange


def timed(function, *arguments):
    began = time.perf_counter()
    result = function(*arguments)
    seconds[function.__name__] += time.perf_counter() - began
    return result


began = time.perf_counter()
while not WORLD.allreduce(time.perf_counter() - began > float(sys.argv[1])):
    timed(rescale, timed(decode))
    timed(exchange, timed(multiply))
whole = time.perf_counter() - began
Path(f"shares.{WORLD.rank}").write_text(json.dumps({name: part / whole for name, part in seconds.items()}))
