from __future__ import annotations

import atexit
import contextlib
import importlib.util
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from ._command import BulkheadError, flags, run
from ._notebook import Notebook, current_shell, is_jupyter
from ._report import Report, parse


class _Inbox:
    """The folder in which this process and its children leave their reports."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="bulkhead-"))
        self._owner = os.getpid()
        self._reports: list[Report] = []
        self._offset = 0
        atexit.register(self._remove)

    def _remove(self) -> None:
        if os.getpid() == self._owner:  # A forked child runs its parent's exit handlers.
            shutil.rmtree(self.folder, ignore_errors=True)

    def read(self) -> list[Report]:
        with (self.folder / "inbox").open("a+b") as file:
            file.seek(self._offset)
            *records, _unfinished = file.read().split(b"\0")
        self._reports += map(parse, records)
        self._offset += sum(len(record) + 1 for record in records)
        return list(self._reports)


_lock = threading.Lock()
_inbox: _Inbox | None = None
_is_enabled = False


def _reveal_pyopencl() -> None:
    """Sets the variable that importing PyOpenCL would, so that the command finds the wheel's driver."""
    spec = None if "pyopencl" in sys.modules else importlib.util.find_spec("pyopencl")
    if spec and spec.origin:
        os.environ["PYOPENCL_HOME"] = str(Path(spec.origin).absolute().parent)


def enable(**settings: object) -> None:
    """Puts this process, and those that it starts, under Bulkhead. Call it before the first OpenCL call.

    Each keyword is a flag of `bulkhead env`: on_fault="skip" is --on-fault=skip. A switch takes True, and a
    flag that can be repeated takes a list. After the first OpenCL call, only the same settings are accepted.
    """
    global _inbox, _is_enabled
    with _lock:
        _inbox = _inbox or _Inbox()
        _reveal_pyopencl()
        shell = current_shell()
        # A notebook's data must outlive a bad launch.
        if shell and settings.get("on_fault") is None and not os.environ.get("BULKHEAD_ON_FAULT"):
            settings["on_fault"] = "skip"
        result = run("env", f"--for-parent={_inbox.folder}", *flags(settings))
        if complaint := result.stderr.decode(errors="replace").strip():
            print(complaint, file=sys.stderr)
        for change in result.stdout.split(b"\0")[:-1]:
            name, is_set, value = change.partition(b"=")
            if is_set:
                os.environb[name] = value
            else:
                os.environb.pop(name, None)
        if shell and not _is_enabled:
            Notebook(shell, _inbox.folder, reports)
        if is_jupyter(shell):
            os.environ["BULKHEAD_NOTEBOOK"] = str(os.getpid())
        _is_enabled = True


def _set_checks(value: str | None) -> None:
    """For live contexts, and through the variable for those of a library that is yet to be loaded."""
    run("env", "--tell-parent=checks", f"--check={value}" if value else "--check=0")
    if value is None:
        os.environ.pop("BULKHEAD_CHECK", None)
    else:
        os.environ["BULKHEAD_CHECK"] = value


@contextlib.contextmanager
def checking(checks: str | Sequence[str] = "all") -> Iterator[None]:
    """Turns those checks on within a `with` block, in place of any that enable() was given.

    Contexts that exist keep their objects and data. Each end of the block waits for their running kernels.
    """
    if not _is_enabled:
        raise BulkheadError("call bulkhead.enable() first")
    before = os.environ.get("BULKHEAD_CHECK")
    _set_checks(checks if isinstance(checks, str) else ",".join(checks))
    try:
        yield
    finally:
        # --check-kernels implies bounds checks.
        _set_checks(before or ("bounds" if os.environ.get("BULKHEAD_CHECK_KERNELS") else None))


def reports() -> list[Report]:
    """The reports of this process and its children since enable(), oldest first."""
    with _lock:
        if not _inbox or not _is_enabled:
            raise BulkheadError("call bulkhead.enable() first")
        return _inbox.read()
