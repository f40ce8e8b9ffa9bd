"""What the main thread waits for, beside a heartbeat that only sleeps: waits.py NAME."""

import concurrent.futures
import multiprocessing
import subprocess
import sys
import threading
import time


def heartbeat():
    while True:
        time.sleep(1)


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(10_000))


class Fetch:
    def run(self):
        time.sleep(0.03)  # fetch


class Decode:
    def run(self):
        end = time.monotonic() + 0.03
        while time.monotonic() < end:
            sum(range(10_000))  # decode


def program():
    subprocess.run(["sleep", "0.1"], check=True)  # program


def mixed_tasks():
    for task in (Fetch(), Decode()):
        POOL.submit(task.run).result()


def brief_pool():
    spin(0.1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.apply(simulate)


def simulate():
    end = time.monotonic() + 0.4
    while time.monotonic() < end:
        sum(range(10_000))


POOL = concurrent.futures.ThreadPoolExecutor(1)
threading.Thread(target=heartbeat, daemon=True).start()
end = time.monotonic() + 3
while time.monotonic() < end:
    globals()[sys.argv[1]]()
