"""Runs outside OpenCL suites directly and through Bulkhead, and prints the tests that differ."""

import argparse
import hashlib
import json
import os
import re
import statistics
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .case import Case, Outcomes, agree, passed
from .expected import reason_for
from .install import Installer
from .options import add_site_options
from .suites import QUICK_SUITES, SUITES, Site, seconds_in


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev conformance", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    add("--quick", action="store_true", help="only the subset that CI runs")
    add("--match", type=re.compile, default="", metavar="REGEX", help="only the cases whose names match")
    add(
        "--driver",
        choices=Installer.DRIVERS,
        help="install and test this driver (default: the loader's first)",
    )
    add("--cuda-loader", action="store_true", help="use the CUDA toolkit's loader in place of the system's")
    add("--baseline-only", action="store_true", help="install and run directly, to fill the cache")
    add("--repeat", type=int, default=1, metavar="N", help="runs of each case through Bulkhead")
    add("--size", choices=("cpu", "gpu"), default="cpu", help="the device to size the applications for")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="cases to run at once")
    add("--timeout", type=float, default=3600, metavar="SECONDS", help="limit for one run of one case")
    add_site_options(parser)
    options = parser.parse_args()
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")
    for suite in set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {suite!r}; choose from {', '.join(SUITES)}")
    if not options.baseline_only and not options.bulkhead.exists():
        parser.error(f"{options.bulkhead} does not exist; run ./dev build")
    return options


def describe_drivers(site: Site) -> str:
    """Names and versions of the real platforms and devices: what a direct result depends on."""
    facts = subprocess.run(
        [site.root / "usr/bin/clinfo", "--raw"], capture_output=True, text=True, check=False
    )
    names = re.findall(r"CL_(?:DEVICE_NAME|DRIVER_VERSION|ICDL_NAME) +(.*)", facts.stdout)
    if "CL_DEVICE_NAME" not in facts.stdout:
        sys.exit("conformance: there is no OpenCL device; install a driver, or pass --driver pocl")
    return ", ".join(names)


@dataclass(frozen=True)
class Runner:
    folder: Path
    bulkhead: Path | None
    timeout: float
    repeat: int

    def file(self, case: Case, suffix: str) -> Path:
        return self.folder / (case.name + suffix)

    def directly(self, case: Case) -> Outcomes:
        if case.direct_environment is None:
            return {}
        saved = self.file(case, ".json")
        recipe = repr((case.command, case.environment, case.direct_environment))
        if case.cacheable and saved.exists() and (known := json.loads(saved.read_text()))["recipe"] == recipe:
            return dict(known["outcomes"])
        outcomes = case.run([], self.file(case, ".direct.log"), self.timeout)
        if any(outcome != "fail" for outcome in outcomes.values()):  # Else the cause may be a passing one.
            saved.write_text(json.dumps({"recipe": recipe, "outcomes": outcomes}))
        return outcomes

    def compare(self, case: Case) -> Counter[str]:
        """Prints the case's differences, and counts its tests under the headings of the summary."""
        direct = self.directly(case)
        counts = Counter({"tests": len(direct), "pass directly": sum(map(passed, direct.values()))})
        if case.measured and not all(map(passed, direct.values())):
            print(f"FAILS     {case.name}: directly; see {self.file(case, '.direct.log')}", flush=True)
            return counts + Counter(unexpected=1)
        if not self.bulkhead:
            return counts
        logs = []
        for run in range(1, self.repeat + 1):
            logs.append(log := self.file(case, f".bulkhead.{run}.log" if run > 1 else ".bulkhead.log"))
            through = case.run([str(self.bulkhead), "run", "--"], log, self.timeout)
            verdicts, lines = judge(case, direct, through)
            if verdicts["unexpected"]:
                lines.append(f"          {f'in run {run}; ' if self.repeat > 1 else ''}see {log}")
                break
        else:
            if case.measured:
                lines.append(self.timing(case, logs))
        print("".join(line + "\n" for line in lines), end="", flush=True)
        return counts | verdicts

    def timing(self, case: Case, logs: list[Path]) -> str:
        times = sorted(map(seconds_in, logs))
        line = f"timed     {case.name}: {seconds_in(self.file(case, '.direct.log')):.2f} s directly, "
        line += f"{statistics.median(times):.2f} s through Bulkhead"
        return line + (f" (median of {len(times)}; {times[0]:.2f} to {times[-1]:.2f})" if times[1:] else "")


def judge(case: Case, direct: Outcomes, through: Outcomes) -> tuple[Counter[str], list[str]]:
    """The counts of one run through Bulkhead, and a line for each difference."""
    if case.direct_environment is None:
        direct = {test: outcome if passed(outcome) else "pass" for test, outcome in through.items()}
    counts = Counter(tests=len(direct))
    lines = []
    for test, before in direct.items():
        # A part that is no longer listed by itself has the verdict of its case.
        after = through.get(test, "pass" if through.get(case.name) == "pass" else "missing")
        if not passed(before) or agree(before, after):
            counts["pass through"] += passed(after)
        elif reason := reason_for(test):
            counts["expected"] += 1
            lines.append(f"expected  {test}: {reason}")
        else:
            counts["unexpected"] += 1
            lines.append(f"DIFFERS   {test}: {before[:200]!r} directly, {after[:200]!r} through Bulkhead")
    # A direct run that crashed excuses none of the tests that it did not reach.
    for test, after in through.items():
        if after == "fail" and test not in direct and not reason_for(test):
            counts["unexpected"] += 1
            lines.append(f"DIFFERS   {test}: not reached directly, and fails through Bulkhead")
    return counts, lines


def print_summary(totals: dict[str, Counter[str]]) -> None:
    headings = ("tests", "pass directly", "pass through", "expected", "unexpected")
    print(f"{'suite':<12}" + "".join(f"{heading:>15}" for heading in headings))
    for suite, counts in totals.items():
        print(f"{suite:<12}" + "".join(f"{counts[heading]:>15}" for heading in headings))


def main() -> int:
    options = parse_arguments()
    install = Installer(options.cache.resolve())
    site = Site(
        options.root.resolve(), options.python, install, options.match, options.size, options.preinstalled
    )
    if options.driver:
        os.environ.update(install.alone(options.driver))
    if options.cuda_loader:
        os.environ["LD_PRELOAD"] = f"{install.cuda_loader()} {os.environ.get('LD_PRELOAD', '')}"

    cases = [
        (suite, case)
        for suite in options.suites or (QUICK_SUITES if options.quick else SUITES)
        for case in SUITES[suite](site)
        if (case.quick or not options.quick) and options.match.search(case.name)
    ]
    if not cases:
        sys.exit("conformance: no case is selected; widen --match, or leave out --quick")

    drivers = describe_drivers(site)
    print(f"{len(cases)} cases on {drivers}", flush=True)
    folder = install.cache / "results" / hashlib.sha256(drivers.encode()).hexdigest()[:12]
    bulkhead = None if options.baseline_only else options.bulkhead.resolve()
    runner = Runner(folder, bulkhead, options.timeout, options.repeat)
    totals: dict[str, Counter[str]] = {suite: Counter() for suite, _ in cases}
    for measured, jobs in ((False, options.jobs), (True, 1)):
        batch = [(suite, case) for suite, case in cases if case.measured == measured]
        with ThreadPoolExecutor(jobs) as pool:
            results = pool.map(runner.compare, (case for _, case in batch))
            for (suite, _), counts in zip(batch, results, strict=True):
                totals[suite].update(counts)
    print_summary(totals)

    # Two runs that both fail agree, and prove nothing.
    idle = [suite for suite, counts in totals.items() if not counts["pass directly"] + counts["pass through"]]
    for suite in idle:
        print(f"conformance: nothing in {suite} passes, so nothing was compared; see the logs in {folder}")
    return int(bool(idle) or any(counts["unexpected"] for counts in totals.values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(
            f"conformance: {error.cmd[0]} failed with status {error.returncode}; its output above says why"
        )
