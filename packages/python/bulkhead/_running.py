"""Requests to the library in this process. They do nothing before its first OpenCL call."""

from __future__ import annotations

import os

from ._command import run


def cancel() -> bool:
    """Stops the kernels in flight in this process and its children, as a time-out would.

    Returns whether there were any. Any thread may call it, while another waits for the kernel.
    """
    return run("cancel", str(os.getpid()), check=False).returncode == 0


class _Text(str):
    """Shows as itself, with no quotes, when it is the value of a notebook's cell."""

    def __repr__(self) -> str:
        return str(self)


def summary() -> str:
    """Where this process's time has gone so far, and what could be faster, as `--summary` says it.

    A Jupyter notebook counts unless it was enabled with summary=False. Elsewhere, give summary=True.
    """
    return _Text(run("env", "--tell-parent=summary").stdout.decode(errors="replace").rstrip("\n"))


def start_afresh(has_reports: bool) -> None:
    """A new test or cell begins, which must hear of a bug even if an earlier one has."""
    if has_reports or os.environ.get("BULKHEAD_CHECK") or os.environ.get("BULKHEAD_CHECK_KERNELS"):
        run("env", "--tell-parent=afresh", check=False)
