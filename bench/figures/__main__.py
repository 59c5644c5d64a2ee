"""Measures the manual's figures on a device, if one is named, and rewrites its tables."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from . import ROOT
from .parts import PARTS, PLANS, Machine
from .results import DEVICES, Results, load, save, source_digest
from .tables import write_tables


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev figures", description=__doc__)
    add = parser.add_argument
    add("device", nargs="?", choices=DEVICES)
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    add("--tree", type=Path, default=ROOT / "build", metavar="FOLDER", help="the build of this checkout")
    add("--python", default=sys.executable, metavar="FILE", help="an interpreter that has the applications")
    options = parser.parse_intermixed_args()
    for part in set(options.parts) - set(PARTS):
        parser.error(f"there is no part {part!r}; choose from {', '.join(PARTS)}")
    return options


def host() -> str:
    model = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return f"{len(os.sched_getaffinity(0))} cores" + (f" of {model[0]}" if model else "")


def measure(options: argparse.Namespace, scratch: Path) -> None:
    machine = Machine(PLANS[options.device], options.tree.resolve(), options.python, scratch)
    results = Results(source_digest(), machine.device(), host())
    if (stored := load(options.device)).origin() == results.origin():
        results = stored
    for part in options.parts or PARTS:
        print(f"== {part}", flush=True)
        results.parts[part] = PARTS[part](machine)
        save(options.device, results)


def what_is_missing(stored: dict[str, Results]) -> list[str]:
    """The commands that must run before the tables can show one build."""
    is_one_build = len({results.source for results in stored.values()}) == 1
    commands = []
    for device, results in stored.items():
        if not is_one_build and results.source != source_digest():
            commands.append(f"./dev figures {device}")
        elif parts := [part for part in PARTS if part not in results.parts]:
            commands.append(f"./dev figures {device} {' '.join(parts)}")
    return commands


def main() -> int:
    options = parse_arguments()
    if options.device:
        try:
            with tempfile.TemporaryDirectory(prefix="bulkhead-figures-") as scratch:
                measure(options, Path(scratch))
        except subprocess.CalledProcessError as error:
            sys.exit(f"{error.output or ''}figures: this command failed: {' '.join(error.cmd)}")
    stored = {device: load(device) for device in DEVICES}
    if commands := what_is_missing(stored):
        print("The tables are unchanged, since all their figures must be of one build. Still to run:")
        print(*(f"  {command}" for command in commands), sep="\n")
        return 0 if options.device else 1
    write_tables(*stored.values())
    return 0


if __name__ == "__main__":
    sys.exit(main())
