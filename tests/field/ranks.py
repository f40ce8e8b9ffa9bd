"""Follows a job's ranks through /proc, which owes nothing to perfmpi or to the program."""

import contextlib
import time
from pathlib import Path

from support.commands import wait_until
from zoo.findings import available_cores
from zoo.runner import Broken

NOTE_PID = ["sh", "-c", 'echo $$ > "pid.$OMPI_COMM_WORLD_RANK" && exec "$@"', "sh"]
POLL_S = 0.05


class Ranks:
    def __init__(self, job, count):
        files = [job.folder / f"pid.{rank}" for rank in range(count)]
        wait_until(lambda: job.process.poll() is not None or all(map(is_written, files)))
        if not all(map(is_written, files)):
            raise Broken(f"its ranks did not start: see {job.folder / 'output.txt'}")
        self.started = time.monotonic()
        self.pids = [int(file.read_text()) for file in files]
        self.cpu_s = dict.fromkeys(self.pids, 0)
        self.delay_s = dict.fromkeys(self.pids, 0)

    def are_running(self):
        return any(map(is_running, self.pids))

    def are_all_running(self):
        return all(map(is_running, self.pids))

    def wait(self, timeout_s):
        """Until they have all ended, or the time has passed."""
        deadline = time.monotonic() + timeout_s
        while self.are_running() and time.monotonic() < deadline:
            self.read_times()
            time.sleep(POLL_S)

    def read_times(self):
        for pid in self.pids:
            with contextlib.suppress(OSError):
                cpu_ns, delay_ns, _ = Path(f"/proc/{pid}/schedstat").read_text().split()
                self.cpu_s[pid] = int(cpu_ns) / 1e9
                self.delay_s[pid] = int(delay_ns) / 1e9

    @property
    def disturbance(self):
        """The share of their cores that the ranks wanted so far, and that went to other work."""
        cores = min(len(self.pids), available_cores())
        available_s = cores * (time.monotonic() - self.started)
        unused_s = available_s - sum(self.cpu_s.values())
        return min(sum(self.delay_s.values()), unused_s) / available_s


def is_running(pid):
    return Path(f"/proc/{pid}").exists()


def is_written(file):
    return file.exists() and file.read_text().endswith("\n")
