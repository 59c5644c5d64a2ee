from __future__ import annotations

import atexit
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from ._report import Report, parse

COMMAND = Path(__file__).absolute().parent / "bin/bulkhead"


class BulkheadError(RuntimeError):
    """Bulkhead could not be enabled. The message gives the cause and the cure."""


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


def _flags(settings: dict[str, object]) -> Iterator[str]:
    for name, value in settings.items():
        for item in value if isinstance(value, (list, tuple)) else [value]:
            if item is not None:
                yield f"--{name.replace('_', '-')}={int(item) if isinstance(item, bool) else item}"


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
        command = [str(COMMAND), "env", f"--for-parent={_inbox.folder}", *_flags(settings)]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        complaint = result.stderr.decode(errors="replace").strip()
        if result.returncode != 0:
            raise BulkheadError(complaint)
        if complaint:
            print(complaint, file=sys.stderr)
        for change in result.stdout.split(b"\0")[:-1]:
            name, is_set, value = change.partition(b"=")
            if is_set:
                os.environb[name] = value
            else:
                os.environb.pop(name, None)
        _is_enabled = True


def reports() -> list[Report]:
    """The reports of this process and its children since enable(), oldest first."""
    with _lock:
        if not _inbox or not _is_enabled:
            raise BulkheadError("call bulkhead.enable() first")
        return _inbox.read()
