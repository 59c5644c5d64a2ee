"""Kills one row's workers at random moments, in untraced runs."""

from collections.abc import Iterator
from random import Random

from .runner import Run, Runner
from .tally import Tally
from .watcher import Schedule

LEAST_RIGHT_PERCENT = 95
MOST_MISSES_IN_A_ROW = 10


def storm(runner: Runner, kills: int, kills_in_run: int, random: Random) -> Iterator[Run]:
    """Runs until that many kills have left a report, or until kills keep missing."""
    runner.directly()
    start, end = runner.undisturbed(traced=True).span()
    misses = 0
    while kills > 0 and misses < MOST_MISSES_IN_A_ROW:
        moments = sorted(random.random() for _ in range(min(kills, kills_in_run)))
        yield (run := runner.killed(Schedule(moments, end, start)))
        kills -= run.kills
        misses = 0 if run.kills else misses + 1


def verdict(total: Tally, kills: int) -> str | None:
    """Why the storm failed, if it did."""
    if not total.sound:
        return "a run hung or gave a wrong answer"
    if total.kills < kills:
        return f"only {total.kills} of {kills} kills left a report"
    if total.right_endings * 100 < total.runs * LEAST_RIGHT_PERCENT:
        return f"under {LEAST_RIGHT_PERCENT}% of the runs ended right"
    return None
