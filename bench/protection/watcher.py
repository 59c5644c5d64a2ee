"""Follows one running program: samples its memory, and kills its workers on schedule."""

import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .processes import ProcessTree, is_probing, kill_workers, peak_memory
from .timeline import first_context

POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Schedule:
    """The span with a context is in seconds after the drivers' probe, which an untraced run shows too."""

    moments: Sequence[float] = ()  # Rising shares of that span.
    end: float = 0
    start: float | None = None  # None to take it from the run's own trace.


def size_of(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


@dataclass
class Watcher:
    schedule: Schedule
    log: Path
    report: Path
    trace: Path

    peak_memory: int = 0
    probed_at: float = 0
    last_output: float = 0
    timed_out: bool = False
    kills: list[int] = field(default_factory=list)  # The size of the report file before each.

    _context: float | None = None
    _delay: float = 0  # Recoveries hold the program up, so they postpone the later kills.
    _unreported_since: float | None = None

    def wait(self, process: subprocess.Popen[bytes], timeout: float) -> None:
        deadline = time.monotonic() + timeout
        tree = ProcessTree(process.pid)
        program, output = 0, 0
        while True:
            ended = process.poll() is not None
            now = time.monotonic()
            if (size := size_of(self.log)) > output:
                output, self.last_output = size, now
            if ended:
                return
            if now > deadline:
                self.timed_out = True
                raise subprocess.TimeoutExpired(process.args, timeout)
            program = program or next(iter(tree.workers().values()), 0)
            if program and not self.probed_at and not is_probing(program):
                self.probed_at = now
            if self.probed_at:
                self.peak_memory = max(self.peak_memory, peak_memory(program))
                if self._kill_is_due(now):
                    self._kill(process.pid, now)
            time.sleep(POLL_SECONDS)

    def _kill_is_due(self, now: float) -> bool:
        if len(self.kills) == len(self.schedule.moments):
            return False
        if self._unreported_since is not None:  # Waiting for its report ties each report to one kill.
            if size_of(self.report) == self.kills[-1]:
                return False
            self._delay += now - self._unreported_since
            self._unreported_since = None
        if self._context is None:
            lead = self.schedule.start
            self._context = first_context(self.trace) if lead is None else self.probed_at + lead
        if self._context is None:
            return False
        length = self.probed_at + self.schedule.end - self._context
        return now >= self._context + self.schedule.moments[len(self.kills)] * length + self._delay

    def _kill(self, root: int, now: float) -> None:
        reported = size_of(self.report)
        if kill_workers(root):
            self.kills.append(reported)
            self._unreported_since = now
