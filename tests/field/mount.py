"""A slow mount: a FUSE file system of the job's own, at `scratch/` in its folder."""

import contextlib
import os
import signal
import subprocess
import tempfile

from support.commands import wait_until
from support.programs import compiled
from zoo.environments import Environment, Unavailable


class SlowMount(Environment):
    def __init__(self, megabytes_per_s):
        self.megabytes_per_s = megabytes_per_s

    @contextlib.contextmanager
    def prepared(self, case):
        if os.geteuid() != 0 or not os.access("/dev/fuse", os.W_OK):
            raise Unavailable("only root can mount FUSE without a helper")
        server = compiled("cc", "support/stubs/slow_mount.c", "-lfuse3")
        with contextlib.ExitStack() as stack:
            mount = stack.enter_context(tempfile.TemporaryDirectory())
            files = stack.enter_context(tempfile.TemporaryDirectory())
            self.server = stack.enter_context(subprocess.Popen([server, mount, files, str(self.megabytes_per_s)]))
            stack.callback(self.server.terminate)
            wait_until(lambda: os.path.ismount(mount) or self.server.poll() is not None)
            if not os.path.ismount(mount):
                raise Unavailable("FUSE did not mount")
            yield ["sh", "-c", 'ln -s "$0" scratch && exec "$@"', mount], []

    @contextlib.contextmanager
    def fault(self, pids):
        self.server.send_signal(signal.SIGUSR1)
        yield
        self.server.send_signal(signal.SIGUSR2)
