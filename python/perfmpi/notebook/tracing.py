"""Makes a region of each Python call of a cell."""

from __future__ import annotations

import ast
import functools
import itertools
import sys
import sysconfig
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from .._native import Region

MAX_CALLS = 2_000_000
LIBRARY_FOLDERS = (
    "<frozen",
    "<string>",
    *(sysconfig.get_path(name) + "/" for name in ("stdlib", "purelib", "platlib")),
)

Profiler = Callable[[FrameType, str, Any], None]


@functools.cache
def _is_library(file: str) -> bool:
    return file.startswith(LIBRARY_FOLDERS) or "-packages/" in file


class Tracer:
    """By default it takes the user's own functions, and those of libraries that these call directly."""

    def __init__(self, libraries: bool, builtins: bool) -> None:
        self.libraries, self.builtins = libraries, builtins
        self.calls, self._is_over = 0, False
        self._regions: dict[object, Region | None] = {}

    def _is_followed(self, frame: FrameType | None) -> bool:
        file = frame.f_code.co_filename if frame else __file__
        return file != __file__ and (self.libraries or not _is_library(file))

    def _of_function(self, frame: FrameType) -> Region | None:
        code = frame.f_code
        if not (self._is_followed(frame) or self._is_followed(frame.f_back)):
            return None
        if (key := (code, code.co_filename)) not in self._regions:
            module, name = str(frame.f_globals.get("__name__")), getattr(code, "co_qualname", code.co_name)
            is_ours = module.partition(".")[0] == "perfmpi" or (module, name) == ("__main__", "<module>")
            self._regions[key] = None if is_ours else Region(f"{module}.{name}".removeprefix("__main__."))
        return self._regions[key]

    def _of_builtin(self, frame: FrameType, function: Any) -> Region | None:
        if not self._is_followed(frame) or isinstance(function.__self__, Region):
            return None
        name = ".".join(filter(None, [function.__module__, function.__qualname__])).removeprefix("builtins.")
        return self._regions.get(name) or self._regions.setdefault(name, Region(name))

    def _profiler(self) -> tuple[Profiler, Callable[[], None]]:
        """For one thread, with what closes the calls that are still open on it."""
        stack: list[Region | None] = []

        def leave() -> None:
            if stack and (region := stack.pop()):
                region.__exit__(None, None, None)

        def stop() -> None:
            sys.setprofile(None)
            while stack:
                leave()

        def profile(frame: FrameType, event: str, argument: Any) -> None:
            if self._is_over or self.calls >= MAX_CALLS:
                stop()
            elif event == "call" or (event == "c_call" and self.builtins):
                stack.append(self._of_function(frame) if event == "call" else self._of_builtin(frame, argument))
                if region := stack[-1]:
                    self.calls += 1
                    region.__enter__()
            elif event == "return" or self.builtins:
                leave()

        return profile, stop

    def _follow_thread(self, frame: FrameType, event: str, argument: Any) -> None:
        profile, _ = self._profiler()
        sys.setprofile(profile)
        profile(frame, event, argument)

    def run(self, statements: CodeType, last: CodeType, names: dict[str, Any]) -> Any:
        (profile, stop), earlier = self._profiler(), sys.getprofile()
        threading.setprofile(self._follow_thread)
        sys.setprofile(profile)
        try:
            exec(statements, names)  # noqa: S102 (the cell is the user's own)
            return eval(last, names)
        finally:
            self._is_over = True
            stop()
            threading.setprofile(None)
            sys.setprofile(earlier)


def _blank_lines(cell: str) -> int:
    """Those that it begins with, which IPython drops."""
    return len(list(itertools.takewhile(str.isspace, cell.splitlines(keepends=True))))


def compiled(shell: InteractiveShell, cell: str, with_magic: str | None) -> tuple[CodeType, CodeType]:
    """The cell's statements, and apart from them a last expression, whose value the notebook shows."""
    # With the lines and the file of the cell as it was typed, which is what the recording knows it by.
    above = _blank_lines(with_magic or "") + 1 + _blank_lines(cell)
    try:
        source = "\n" * above + shell.transform_cell(cell)
    except SyntaxError as error:
        error.lineno = error.lineno and error.lineno + above
        raise
    file = shell.compile.cache(source, shell.execution_count, raw_code=with_magic or source)
    module = shell.transform_ast(shell.compile.ast_parse(source, filename=file))
    has_value = module.body and isinstance(module.body[-1], ast.Expr) and not source.rstrip().endswith(";")
    last: Any = ast.Expression(module.body.pop().value if has_value else ast.Constant(None))
    return shell.compile(module, file, "exec"), shell.compile(ast.fix_missing_locations(last), file, "eval")
