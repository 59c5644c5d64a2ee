"""What enable() adds under IPython: cells' names in stacks, reports as HTML, and an interrupt that works."""

from __future__ import annotations

import ast
import contextlib
import os
import signal
import socket
import sys
import threading
from pathlib import Path
from types import FrameType
from typing import Any, Callable

from ._report import Report
from ._running import cancel, start_afresh


def current_shell() -> Any:
    """IPython's shell, or None if this process does not run one."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def is_jupyter(shell: Any) -> bool:
    return hasattr(shell, "kernel")


class _CellNames(ast.NodeTransformer):
    """Leaves each cell's number for the library. A transformer runs once the cell has its file name."""

    def __init__(self, shell: Any, folder: Path) -> None:
        self._shell = shell
        self._folder = folder
        self._known: dict[str, int] = {}
        folder.mkdir()
        self.visit(ast.Pass())

    def visit(self, node: ast.AST) -> ast.AST:
        numbers = dict(self._shell.compile._filename_map)
        for file, number in numbers.items() - self._known.items():
            link = self._folder / Path(file).name
            link.unlink(missing_ok=True)
            link.symlink_to(f"In[{number}]")
        self._known = numbers
        return node


class _Interrupts:
    """Cancels the kernel that keeps Python from noticing an interrupt.

    Python runs no handler while its main thread waits in OpenCL, but it does write to its wake-up socket.
    """

    # An interrupt that Python notices within this many seconds costs no launch.
    PATIENCE = 0.5

    def __init__(self) -> None:
        self._noticed = threading.Event()
        self._handler: Any = None
        self._signals, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        self._earlier_fd = signal.set_wakeup_fd(self._writer.fileno(), warn_on_full_buffer=False)
        threading.Thread(target=self._watch, name="bulkhead-interrupts", daemon=True).start()

    def begin_cell(self) -> None:
        self._noticed.clear()
        if callable(signal.getsignal(signal.SIGINT)) and not self._is_in_cell():
            self._handler = signal.signal(signal.SIGINT, self._notice)

    def end_cell(self) -> None:
        if self._is_in_cell():
            signal.signal(signal.SIGINT, self._handler)

    def _is_in_cell(self) -> bool:
        return signal.getsignal(signal.SIGINT) == self._notice

    def _notice(self, number: int, frame: FrameType | None) -> None:
        self._noticed.set()
        self._handler(number, frame)

    def _watch(self) -> None:
        while numbers := self._signals.recv(64):
            with contextlib.suppress(OSError):
                os.write(self._earlier_fd, numbers)
            if signal.SIGINT not in numbers:
                continue
            # A kernel may also start later, in a call that Python has yet to return from.
            while self._is_in_cell() and not self._noticed.wait(self.PATIENCE):
                cancel()
            self._noticed.clear()


class Notebook:
    """Hooks into one shell, for as long as the process lives."""

    def __init__(self, shell: Any, folder: Path, reports: Callable[[], list[Report]]) -> None:
        self._shell = shell
        self._reports = reports
        self._seen = 0
        self._interrupts = _Interrupts() if self._is_main_thread() else None
        shell.ast_transformers.append(_CellNames(shell, folder / "cells"))
        shell.events.register("pre_run_cell", self._begin_cell)
        shell.events.register("post_run_cell", self._end_cell)
        self._begin_cell(None)

    @staticmethod
    def _is_main_thread() -> bool:
        return threading.current_thread() is threading.main_thread()

    def _begin_cell(self, _info: object) -> None:
        start_afresh(has_reports=self._seen > 0)
        if self._interrupts and self._is_main_thread():
            self._interrupts.begin_cell()

    def _end_cell(self, _result: object) -> None:
        from IPython.display import display

        if self._interrupts and self._is_main_thread():
            self._interrupts.end_cell()
        every = self._reports()
        new, self._seen = every[self._seen :], len(every)
        # The library has written all others to stderr in full.
        for report in new if is_jupyter(self._shell) else []:
            if report.pid == os.getpid() and report.kind != "leak":
                display(report)
