"""The line to `perfmpi notebook`, which samples this kernel from outside. A request and its reply are a line of JSON each."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import socket
import subprocess
import threading
from pathlib import Path
from typing import Any

from .._commands import Error, installed

# How long a cell waits for a sampler that is stuck: the first time, and from then on until it answers.
TIMEOUT_S, SHORT_TIMEOUT_S = 5.0, 0.2
STOPPED = "the sampler has stopped; restart the kernel to record again"


class Monitor:
    def __init__(self) -> None:
        self._line, theirs = socket.socketpair()
        self._line.settimeout(TIMEOUT_S)
        self._unread, self._has_ended = b"", False
        self._numbers, self._lock, self._pid = itertools.count(), threading.Lock(), os.getpid()
        with theirs:
            # In a session of its own, so that interrupting the kernel does not reach it.
            command = [str(installed("bin/perfmpi")), "notebook", str(self._pid)]
            subprocess.run(
                command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True, check=False
            )
        greeting = self.ask("hello")
        self.folder = Path(greeting["folder"])
        self.task: str = greeting["task"]

    @property
    def is_open(self) -> bool:
        """A forked child shares the line, and must leave it alone."""
        return not self._has_ended and os.getpid() == self._pid

    def ask(self, what: str, **details: object) -> dict[str, Any]:
        with self._lock:
            if not self.is_open:
                raise Error(STOPPED)
            number = next(self._numbers)
            try:
                self._line.sendall(json.dumps({"id": number, "ask": what, **details}).encode() + b"\n")
                # An interruption may have left an earlier reply unread, or half read.
                while (reply := self._next_reply()).get("id") != number:
                    pass
            except socket.timeout:
                self._line.settimeout(SHORT_TIMEOUT_S)
                raise Error("the sampler does not answer") from None
            except OSError:
                self._has_ended = True
                raise Error(STOPPED) from None
            self._line.settimeout(TIMEOUT_S)
        if "error" in reply:
            raise Error(reply["error"])
        return reply

    def _next_reply(self) -> dict[str, Any]:
        while b"\n" not in self._unread:
            if not (more := self._line.recv(1 << 16)):
                raise ConnectionError
            self._unread += more
        line, self._unread = self._unread.split(b"\n", 1)
        with contextlib.suppress(ValueError):
            return dict(json.loads(line))
        return {}
