"""What IPython calls to load and unload the extension."""

from __future__ import annotations

import functools

from IPython.core.interactiveshell import InteractiveShell

from .magics import PerfmpiMagics, as_usage_errors
from .session import Session


@functools.cache
def _session(shell: InteractiveShell) -> Session:
    """A kernel has one recording, however often the extension is loaded."""
    return Session(shell)


def load_ipython_extension(shell: InteractiveShell) -> None:
    with as_usage_errors():
        session = _session(shell)
    shell.register_magics(PerfmpiMagics(session))
    shell.events.register("pre_run_cell", session.before)
    shell.events.register("post_run_cell", session.after)
    print("perfmpi is recording this kernel. `%perfmpi help` lists what it shows.")


def unload_ipython_extension(shell: InteractiveShell) -> None:
    session = _session(shell)
    session.end_cell("finished")
    shell.events.unregister("pre_run_cell", session.before)
    shell.events.unregister("post_run_cell", session.after)
