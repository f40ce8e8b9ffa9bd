"""A loop that NVIDIA's nvtx package annotates, and that slows down halfway: nvtx_training.py STEPS."""

import sys
import time

import nvtx


@nvtx.annotate("load", domain="data")
def load(seconds):
    time.sleep(seconds)  # waits


steps = int(sys.argv[1])
for step in range(steps):
    with nvtx.annotate("step"):
        load(0.01 if step < max(steps // 2, 20) else 0.04)
        for _ in range(2):
            with nvtx.annotate("micro batch"):
                pass
