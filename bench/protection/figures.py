"""Measures one row's figures, and formats them as a line of the table."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from .rows import MIB
from .runner import Run, Runner
from .tally import Tally
from .watcher import Schedule

FIRST_MOMENT, LAST_MOMENT = 0.15, 0.85
COLUMNS = ("direct", "cost", "over off", "memory", "protected", "pause", "survived", "recovery")


@dataclass(frozen=True)
class Figures:
    """In seconds and bytes. None stands for unknown."""

    seconds: dict[str, list[float]]  # Of each run, by side.
    cost: float
    cost_over_off: float
    memory_held: int
    protected_share: float | None
    longest_pause: float | None
    longest_recovery: float | None
    tally: Tally

    def cells(self) -> list[str]:
        def shown(value: float | None, factor: int, form: str) -> str:
            return "unknown" if value is None else form.format(value * factor)

        share = self.protected_share
        return [
            f"{median(self.seconds['direct']):.2f} s",
            f"{self.cost:.2f}",
            f"{self.cost_over_off:.2f}",
            f"{round(self.memory_held / MIB)} MiB",
            shown(share if share in (None, 1) else min(share or 0, 0.999), 100, "{:.1f}%"),  # 100% means all.
            shown(self.longest_pause, 1000, "{:.1f} ms"),
            f"{self.tally.survived}/{self.tally.kills}",
            shown(self.longest_recovery, 1, "{:.2f} s"),
        ]


def labelled(row: str, text: str) -> str:
    return f"{row:<14}{text}"


def table_line(row: str, cells: list[str] | tuple[str, ...]) -> str:
    return labelled(row, "".join(f"{cell:>11}" for cell in cells))


def timed_runs(runner: Runner, rounds: int) -> dict[str, list[Run]]:
    sides: dict[str, Callable[[], Run]] = {
        "direct": runner.directly,
        "bulkhead": runner.undisturbed,
        "off": lambda: runner.undisturbed("--recover=off"),
    }
    runs: dict[str, list[Run]] = {side: [] for side in sides}
    for turn in range(rounds):
        for side in reversed(sides) if turn % 2 else sides:  # So that none always follows the same one.
            runs[side].append(sides[side]())
    return runs


def evenly_spaced(kills: int) -> list[float]:
    if kills == 1:
        return [(FIRST_MOMENT + LAST_MOMENT) / 2]
    return [FIRST_MOMENT + (LAST_MOMENT - FIRST_MOMENT) * kill / (kills - 1) for kill in range(kills)]


def measure(runner: Runner, rounds: int, kills: int, one_run: bool) -> Figures:
    runs = timed_runs(runner, rounds)
    seconds = {side: [run.seconds for run in runs[side]] for side in runs}
    memory = {side: median(run.watcher.peak_memory for run in runs[side]) for side in runs}

    moments = evenly_spaced(kills)
    # The shortest run, since a kill that comes early still counts and a late one may not.
    end = min(run.watcher.last_output - run.watcher.probed_at for run in runs["bulkhead"] + runs["off"])
    if one_run and kills:
        killed = [traced := runner.killed(Schedule(moments, end))]
    else:
        traced = runner.undisturbed(traced=True)
        end = traced.span().end if traced.timeline else end
        killed = [runner.killed(Schedule([moment], end)) for moment in moments]

    tally = Tally()
    for run in killed:
        tally.add(run)
    timeline = traced.timeline if traced.survived else None  # Else it shows only part of the work.
    # A loss leaves a "recovery" slice too.
    recoveries = [run.timeline.longest("recovery") for run in killed if run.survived and run.timeline]
    return Figures(
        seconds=seconds,
        cost=median(seconds["bulkhead"]) / median(seconds["direct"]),
        cost_over_off=median(seconds["bulkhead"]) / median(seconds["off"]),
        memory_held=round(memory["bulkhead"] - memory["off"]),
        protected_share=timeline.protected_share(traced.notices) if timeline else None,
        longest_pause=timeline.longest("checkpoint") if timeline else None,
        longest_recovery=max(recoveries, default=0) or None,
        tally=tally,
    )
