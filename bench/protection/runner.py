"""Runs one row's program, and judges each ending against the answer on the bare driver."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from conformance.case import Case, Outcomes, agree, passed
from conformance.suites import seconds_in

from .timeline import Slice, Timeline, read_timeline
from .watcher import Schedule, Watcher, size_of

UNDISTURBED = Schedule()


class Ending(Enum):
    RIGHT = "right"
    LOST = "lost"
    WRONG = "wrong"
    HANG = "hang"


class Failed(Exception):
    """A run without kills went wrong, so the row cannot be measured."""


@dataclass(frozen=True)
class Run:
    ending: Ending
    problem: str  # Unless the ending is right.
    seconds: float  # By the program's own clock, if the ending is right.
    kills: int  # Those that left a report.
    loss: str  # The outcome in the first report of a fault.
    notices: int  # That a context is not protected.
    timeline: Timeline | None
    watcher: Watcher

    @property
    def survived(self) -> bool:
        return self.ending is Ending.RIGHT and not self.loss

    def span(self) -> Slice:
        """When it had a context, in seconds after the probe of its drivers."""
        if not self.timeline:
            raise Failed("its trace is cut short, or shows no context; a smaller --scale gives a shorter one")
        return Slice(*(moment - self.watcher.probed_at for moment in self.timeline.span))


def first_loss(report: Path) -> str:
    reports = map(json.loads, report.read_text().splitlines() if report.exists() else [])
    return next((each["outcome"] for each in reports if each["kind"] in ("fault", "timeout")), "")


class Runner:
    def __init__(self, case: Case, bulkhead: Sequence[str], folder: Path, timeout: float) -> None:
        """`bulkhead` is the command up to its last flag. `folder` keeps the logs of runs that end badly."""
        self.case, self.bulkhead, self.folder, self.timeout = case, bulkhead, folder, timeout
        self.answer: Outcomes = {}
        self.numbers = itertools.count(1)

    def directly(self) -> Run:
        """The first such run gives the answer for all others."""
        return require_right(self._run(None, UNDISTURBED), "directly")

    def undisturbed(self, *flags: str, traced: bool = False) -> Run:
        return require_right(self._run(flags, UNDISTURBED, traced), " ".join(["under bulkhead run", *flags]))

    def killed(self, schedule: Schedule) -> Run:
        return self._run((), schedule, traced=schedule.start is None)

    def _run(self, flags: Sequence[str] | None, schedule: Schedule, traced: bool = False) -> Run:
        stem = self.folder / f"{Path(self.case.name).name}-{next(self.numbers)}"
        log, report, trace = (stem.with_suffix(suffix) for suffix in (".log", ".jsonl", ".trace"))
        watcher = Watcher(schedule, log, report, trace)
        wrapper = []
        if flags is not None:
            wrapper = [*self.bulkhead, *flags, f"--report={report}", *[f"--trace={trace}"] * traced, "--"]
        outcomes = self.case.run(wrapper, log, self.timeout, watcher.wait)
        self.answer = self.answer or outcomes
        output, loss = log.read_text(errors="replace"), first_loss(report)
        ending, problem = (
            (Ending.HANG, f"no end in {self.timeout:g} s")
            if watcher.timed_out
            else self._judge(outcomes, output, loss)
        )
        run = Run(
            ending=ending,
            problem=problem if ending is Ending.LOST else f"{problem}; see {log}",
            seconds=seconds_in(log) if ending is Ending.RIGHT else 0,
            kills=sum(
                after > before for before, after in itertools.pairwise([*watcher.kills, size_of(report)])
            ),
            loss=loss,
            notices=output.count("is not protected"),
            timeline=None if "cannot write the trace" in output else read_timeline(trace),
            watcher=watcher,
        )
        for file in (trace, log, report) if ending in (Ending.RIGHT, Ending.LOST) else (trace,):
            file.unlink(missing_ok=True)
        return run

    def _judge(self, outcomes: Outcomes, output: str, loss: str) -> tuple[Ending, str]:
        if "failed: wrong answer" in output:
            return Ending.WRONG, "its own check failed"
        if not all(map(passed, outcomes.values())):
            return (Ending.LOST, loss) if loss else (Ending.WRONG, "it failed, and no loss was reported")
        for name, expected in self.answer.items():
            if not agree(expected, actual := outcomes.get(name, "missing")):
                return Ending.WRONG, f"{name} is {actual!r}, and directly {expected!r}"
        return Ending.RIGHT, ""


def require_right(run: Run, how: str) -> Run:
    if run.ending is not Ending.RIGHT:
        raise Failed(f"{how}, with no kill: {run.problem}")
    return run
