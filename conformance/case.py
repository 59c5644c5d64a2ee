"""One run of an outside program, and how its output becomes the outcomes of its tests."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

# The outcome of each test by name: "skip", "fail", "pass", or "pass " and a value that must not change.
# A number may be followed by " +- " and the distance by which it may.
Outcomes = dict[str, str]
Reader = Callable[[int, str], Outcomes]
# Returns when the process has ended, or raises TimeoutExpired after that many seconds.
Waiter = Callable[[subprocess.Popen[bytes], float], object]

WHOLE_CASE = ""  # The test name for a verdict on the run as a whole.


@dataclass(frozen=True)
class Case:
    name: str
    command: Sequence[str]
    read: Reader
    quick: bool = False
    environment: Mapping[str, str] = field(default_factory=dict)
    # Overrides for the direct run. None if the case cannot pass without Bulkhead; it must then pass with it.
    direct_environment: Mapping[str, str] | None = field(default_factory=dict)
    directory: Path | None = None
    cacheable: bool = True
    # It must pass directly too, and prints "seconds" and its time. It runs alone, so that the time counts.
    measured: bool = False

    def run(
        self, wrapper: Sequence[str], log: Path, timeout: float, wait: Waiter = subprocess.Popen.wait
    ) -> Outcomes:
        """Runs the case under `wrapper`, or directly if that is empty, and leaves its output in `log`."""
        overrides = {} if wrapper else self.direct_environment or {}
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("wb") as output, tempfile.TemporaryDirectory() as scratch:
            process = subprocess.Popen(
                [*wrapper, *self.command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=self.directory or scratch,
                env={**os.environ, **self.environment, **overrides},
                start_new_session=True,
            )
            try:
                wait(process, timeout)
            except subprocess.TimeoutExpired:
                output.write(f"\nstopped after {timeout:g} s\n".encode())
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        outcomes = self.read(process.wait(), log.read_text(errors="replace"))
        named = {f"{self.name}/{test}" if test else self.name: result for test, result in outcomes.items()}
        return named or {self.name: "fail"}


def passed(outcome: str) -> bool:
    return outcome.startswith("pass")


def agree(direct: str, through: str) -> bool:
    before, after = (re.fullmatch(r"pass (\S+) \+- (\S+)", outcome) for outcome in (direct, through))
    if before and after:
        return abs(float(after[1]) - float(before[1])) <= float(before[2])
    return through == direct
