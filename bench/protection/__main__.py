"""Measures what recovery costs, how much of a run it protects, and whether programs survive kills."""

import argparse
import contextlib
import json
import math
import re
import secrets
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from random import Random
from typing import Any

from conformance.install import Installer
from conformance.options import add_site_options
from conformance.suites import APPLICATIONS, Site

from .figures import COLUMNS, labelled, measure, table_line
from .rows import GROUPS, ROWS, Skipped, case_for, first_device
from .runner import Failed, Runner
from .storm import storm, verdict
from .tally import Tally


def parse_arguments() -> argparse.Namespace:
    names = ", ".join([*ROWS, *GROUPS])
    workload = Path(__file__).parents[2] / "build/bench/workload"
    parser = argparse.ArgumentParser(prog="./dev bench protection", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"any of {names} (default: all)")
    add("--runs", type=int, default=3, metavar="N", help="timed runs of each side (default: 3)")
    add(
        "--kills",
        type=int,
        default=3,
        metavar="N",
        help="kills in each row, each in its own run (default: 3)",
    )
    add("--one-run", action="store_true", help="the kills and the trace share a run; in a storm, --kills do")
    add("--storm", type=int, metavar="N", help="in place of the table, N kills at random moments")
    add("--seed", type=int, default=secrets.randbelow(10**6), help="of the storm's moments (default: random)")
    add("--scale", type=float, default=1, metavar="FACTOR", help="multiplies each program's number of steps")
    add("--no-warm-up", action="store_true", help="leave out the untimed runs that fill kernel caches")
    add("--flag", action="append", default=[], help="for `bulkhead run`, as in --flag=--recover=always")
    add("--timeout", type=float, default=300, metavar="SECONDS", help="a longer run is a hang (default: 300)")
    add("--json", type=Path, metavar="FILE", help="also write the results to this file, after each row")
    add("--workload", type=Path, default=workload, metavar="FILE", help="the built bench/workload.cpp")
    add_site_options(parser)
    options = parser.parse_intermixed_args()
    for row in set(options.rows) - {*ROWS, *GROUPS}:
        parser.error(f"there is no row {row!r}; choose from {names}")
    for name in ("runs", "storm", "scale", "timeout"):
        if (value := getattr(options, name)) is not None and not 0 < value < math.inf:
            parser.error(f"--{name} must be above 0")
    if options.kills < (least := int(bool(options.storm))):
        parser.error(f"--kills must be at least {least}")
    for program in (options.bulkhead, options.workload):
        if not program.is_file():
            parser.error(f"{program} does not exist; run ./dev build src/all workload")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"there is no folder {options.json.parent} for --json")
    options.rows = list(
        dict.fromkeys(row for name in options.rows or ROWS for row in GROUPS.get(name, [name]))
    )
    return options


def say(line: str, notes: list[str] | None = None) -> None:
    print(line, *(f"    {note}" for note in notes or []), sep="\n", flush=True)


class Bench:
    def __init__(self, options: argparse.Namespace, logs: Path) -> None:
        self.options, self.logs = options, logs
        self.device = first_device(options.workload.resolve())
        self.results: dict[str, Any] = {
            "device": self.device.name,
            "flags": options.flag,
            "scale": options.scale,
            "rows": {},
        }
        self.failed = False

    def save(self) -> None:
        if self.options.json:
            self.options.json.write_text(json.dumps(self.results, indent=1) + "\n")

    def runners(self) -> dict[str, Runner]:
        """For the rows that can run here."""
        options, runners = self.options, {}
        install = Installer(options.cache.resolve())
        site = Site(
            options.root.resolve(),
            options.python,
            install,
            re.compile(""),
            self.device.type,
            options.preinstalled,
        )
        bulkhead = [str(options.bulkhead.resolve()), "run", *options.flag]
        for row in options.rows:
            try:
                case = case_for(row, self.device, site, options.workload.resolve(), options.scale)
                runners[row] = Runner(case, bulkhead, self.logs, options.timeout)
            except Skipped as reason:
                say(labelled(row, f"skipped: {reason}"))
                self.results["rows"][row] = {"skipped": str(reason)}
        self.save()
        return runners

    def each_row(self, runners: dict[str, Runner], work: Callable[[str, Runner], dict[str, Any]]) -> None:
        for row, runner in runners.items():
            # A workload builds before its clock starts, but CPU drivers compile again at the first launch.
            builds_while_timed = row in APPLICATIONS or self.device.type == "cpu"
            try:
                if builds_while_timed and not self.options.no_warm_up:
                    runner.directly()
                    runner.undisturbed()
                self.results["rows"][row] = work(row, runner)
            except Failed as problem:
                say(labelled(row, f"FAILED {problem}"))
                self.results["rows"][row] = {"failed": str(problem)}
                self.failed = True
            self.save()

    def table(self) -> None:
        options = self.options

        def work(row: str, runner: Runner) -> dict[str, Any]:
            figures = measure(runner, options.runs, options.kills, options.one_run)
            notes = figures.tally.notes()
            if unlanded := options.kills - figures.tally.kills:
                notes.append(
                    f"{unlanded} of {options.kills} kills found no context: it was lost, or done with"
                )
            say(table_line(row, figures.cells()), notes)
            self.failed |= not figures.tally.sound
            return asdict(figures)

        say(f"{self.device.name}; median of {options.runs} runs, by each program's own clock")
        say("A workload's clock starts after its build, and an application's after its imports.")
        runners = self.runners()
        say(table_line("row", COLUMNS))
        self.each_row(runners, work)

    def storm(self) -> None:
        options, total = self.options, Tally()

        def work(row: str, runner: Runner) -> dict[str, Any]:
            tally = Tally()
            kills = len(range(list(runners).index(row), options.storm, len(runners)))
            random = Random(f"{options.seed} {row}")  # So that a row alone meets the same moments.
            for run in storm(runner, kills, options.kills if options.one_run else 1, random):
                tally.add(run)
                total.add(run)
            say(labelled(row, tally.summary()), tally.notes())
            return asdict(tally)

        say(f"{self.device.name}; {options.storm} kills, --seed {options.seed}")
        self.results["seed"] = options.seed
        runners = self.runners()
        self.each_row(runners, work)
        say(labelled("total", total.summary()), total.notes())
        self.results["total"] = asdict(total)
        self.save()
        if problem := verdict(total, options.storm):
            say(f"FAILED: {problem}")
            self.failed = True


def main() -> int:
    options = parse_arguments()
    options.cache.mkdir(parents=True, exist_ok=True)
    logs = Path(tempfile.mkdtemp(prefix="protection-", dir=options.cache.resolve()))
    try:
        bench = Bench(options, logs)
        (bench.storm if options.storm else bench.table)()
        return int(bench.failed)
    finally:
        with contextlib.suppress(OSError):  # It stays if it holds the log of a bad run.
            logs.rmdir()


if __name__ == "__main__":
    sys.exit(main())
