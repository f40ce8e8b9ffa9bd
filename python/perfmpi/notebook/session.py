"""Follows the kernel's cells, and shows what each one used."""

from __future__ import annotations

import asyncio
import sys
import threading
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell
from IPython.display import display

from .. import _native
from .._commands import Error, library_path
from .monitor import Monitor

LIVE_EVERY_S = 1.0
# More than is kept, so that a secret is masked before the cut goes through it.
MAX_CODE = 32_000


class LivePlot:
    """Redraws one output while a cell runs. For a brief cell it stays empty."""

    def __init__(self, monitor: Monitor, level: str) -> None:
        self._monitor, self._level, self._stop = monitor, level, threading.Event()
        self._output = display({"text/plain": ""}, raw=True, display_id=True)
        self._thread = threading.Thread(target=self._follow, name="perfmpi-live", daemon=True)
        self._thread.start()

    def _follow(self) -> None:
        try:
            is_last = self._stop.wait(LIVE_EVERY_S)
            while not is_last:
                self._draw()
                if is_last := self._stop.wait(LIVE_EVERY_S):
                    self._draw()
        except Error:
            return  # The cell's own end says why.

    def _draw(self) -> None:
        self._output.update(self._monitor.ask("plot", level=self._level)["show"], raw=True)

    def end(self) -> None:
        self._stop.set()
        self._thread.join()


def _is_only_ours(code: str) -> bool:
    lines = (line.strip() for line in code.splitlines())
    return all(line.split()[0] == "%perfmpi" for line in lines if line and not line.startswith("#"))


def _outcome(result: ExecutionResult | None) -> str:
    if result is None or isinstance(result.error_in_exec, (KeyboardInterrupt, asyncio.CancelledError)):
        return "interrupted"
    return "finished" if result.success else "failed"


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


class Session:
    def __init__(self, shell: InteractiveShell) -> None:
        self.shell, self.monitor = shell, Monitor()
        self.level, self.summarises, self.is_live = "process", True, False
        self._cell: ExecutionInfo | None = None
        self._plot: LivePlot | None = None
        self._number = 0
        self.cannot_trace: str | None = None
        try:
            if not _native.attach(str(library_path()), self.monitor.task):
                self.cannot_trace = "this kernel is being recorded as a job of its own, which has its regions"
        except OSError as error:
            self.cannot_trace = f"the library cannot be loaded: {error}"

    def before(self, info: ExecutionInfo) -> None:
        """Cells that a front end or another cell runs are not in the history, and not here."""
        code = info.raw_cell or ""
        if self._cell or not info.store_history or _is_only_ours(code) or not self.monitor.is_open:
            return
        self._cell, number = info, self._number + 1
        file = self.shell.compile.get_code_name(_encodable(code), "", number)
        if self._ask("begin", number=number, code=_encodable(code[:MAX_CODE]), file=file) and self.is_live:
            self._plot = LivePlot(self.monitor, self.level)

    def after(self, result: ExecutionResult | None) -> None:
        if result is not None:
            self._number = result.execution_count or self._number
        if result is None or result.info is self._cell:
            self.end_cell(_outcome(result))

    def end_cell(self, outcome: str) -> None:
        cell, plot, self._cell, self._plot = self._cell, self._plot, None, None
        if not cell or not self.monitor.is_open:
            return
        reply = self._ask("end", outcome=outcome, level=self.level)
        if plot:
            plot.end()
        if reply and self.summarises:
            display(reply["show"], raw=True)

    def _ask(self, what: str, **details: object) -> dict[str, Any] | None:
        try:
            return self.monitor.ask(what, **details)
        except Error as error:
            print(f"perfmpi: {error}", file=sys.stderr)
            return None

    @property
    def running_code(self) -> str | None:
        return self._cell.raw_cell if self._cell else None

    def recording(self) -> Path:
        """Its folder, with everything up to now."""
        if not self.monitor.folder.exists():
            raise Error(f"{self.monitor.folder} has been deleted; restart the kernel to record again")
        self.flush()
        return self.monitor.folder

    def flush(self) -> None:
        _native.flush()
        if self.monitor.is_open:
            self._ask("flush")
