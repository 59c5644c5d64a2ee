"""Reads the figures of protection from a trace. Times are seconds on the clock of time.monotonic()."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Slice(NamedTuple):
    start: float
    end: float


def parse(line: bytes) -> tuple[str, Slice] | None:
    """A trace has an event on each line. None for any but a complete slice of something that succeeded."""
    try:
        event = json.loads(line.rstrip(b",\n"))
    except ValueError:  # A running program may be writing it.
        return None
    if event["ph"] != "X" or event.get("args", {}).get("status"):
        return None
    return event["name"], Slice(event["ts"] / 1e6, (event["ts"] + event["dur"]) / 1e6)


def first_context(trace: Path) -> float | None:
    """When the program got its first context, if it has one yet."""
    if not trace.exists():
        return None
    with trace.open("rb") as lines:
        calls = filter(None, (parse(line) for line in lines if b'"clCreateContext' in line))
        return next((call.end for _, call in calls), None)


@dataclass(frozen=True)
class Timeline:
    span: Slice  # From the first context to the last call.
    slices: dict[str, list[Slice]]  # Bulkhead's own, by name.

    def longest(self, name: str) -> float:
        return max((end - start for start, end in self.slices.get(name, [])), default=0)

    def protected_share(self, notices: int) -> float | None:
        """None if there are more notices than slices: a stretch that was open at the end may have none."""
        stretches = sorted(self.slices.get("unprotected", []))
        if notices > len(stretches):
            return None
        unprotected, reached = 0.0, self.span.start
        for start, end in stretches:  # Those of different contexts overlap.
            unprotected += max(0, min(end, self.span.end) - max(start, reached))
            reached = max(reached, end)
        return 1 - unprotected / (self.span.end - self.span.start)


def read_timeline(trace: Path) -> Timeline | None:
    """None if the program never used a context. Parses few lines, because a trace may take a gigabyte."""
    start = first_context(trace)
    if start is None:
        return None
    slices = defaultdict(list)
    last_call = b""
    with trace.open("rb") as lines:
        for line in lines:
            if b'"cat":"call"' in line:
                last_call = last_call if b'"status"' in line else line
            elif b'"cat":"bulkhead"' in line and (event := parse(line)):
                slices[event[0]].append(event[1])
    last = parse(last_call)
    return Timeline(Slice(start, last[1].end), slices) if last and last[1].end > start else None
