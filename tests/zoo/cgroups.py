"""Limits on the culprits, in a cgroup made below the runner's own, so that the limits on that one still hold."""

import contextlib
import os
import time
from pathlib import Path

from .environments import Environment, Unavailable

MOUNT = Path("/sys/fs/cgroup")
JOIN_IF_CULPRIT = """
if [ $((ZOO_CULPRITS >> ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} & 1)) = 1 ]; then echo $$ > "$0/cgroup.procs" || exit; fi
exec "$@"
"""


def own_cgroup(controller):
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {name: path.lstrip("/") for _, names, path in lines for name in names.split(",")}
    return MOUNT / controller / paths[controller] if controller in paths else MOUNT / paths.get("", "")


class Limit(Environment):
    """`files` has the limit's file under cgroup v1 and under v2, each with what sets it and what lifts it."""

    def __init__(self, controller, files, from_start=False):
        self.controller, self.files, self.from_start = controller, files, from_start

    @contextlib.contextmanager
    def prepared(self, case):
        folder = own_cgroup(self.controller) / f"perfmpi-zoo-{os.getpid()}"
        try:
            folder.mkdir()
        except OSError as error:
            raise Unavailable(f"cannot make a {self.controller} cgroup: {error.strerror}") from error
        try:
            self.file = next((folder / name for name in self.files if (folder / name).exists()), None)
            if not self.file:
                raise Unavailable(f"the {self.controller} controller is not delegated")
            self.limited, self.lifted = self.files[self.file.name]
            if self.from_start:
                self.file.write_text(self.limited)
            yield [], ["sh", "-c", JOIN_IF_CULPRIT, folder]
        finally:
            deadline = time.monotonic() + 10
            while (folder / "cgroup.procs").read_text() and time.monotonic() < deadline:
                time.sleep(0.05)
            folder.rmdir()

    @contextlib.contextmanager
    def fault(self, pids):
        self.file.write_text(self.limited)
        yield
        self.file.write_text(self.lifted)


class CpuQuota(Limit):
    def __init__(self, cores):
        # Of the default period, 100 ms.
        quota = str(round(cores * 100_000))
        super().__init__("cpu", {"cpu.cfs_quota_us": (quota, "-1"), "cpu.max": (quota, "max")})


class MemoryLimit(Limit):
    def __init__(self, megabytes, from_start=False):
        size = f"{megabytes}M"
        super().__init__("memory", {"memory.limit_in_bytes": (size, "-1"), "memory.max": (size, "max")}, from_start)
