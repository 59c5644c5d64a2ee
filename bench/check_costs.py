"""Prints what the checks cost a program's kernels and builds, from its traces."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

BUILDS = ("clBuildProgram", "clCompileProgram", "clLinkProgram", "build with checks")
# A first build finds nothing in any cache.
NO_CACHES = {"CUDA_CACHE_DISABLE": "1", "POCL_KERNEL_CACHE": "0", "PYOPENCL_NO_CACHE": "1"}


class Times(NamedTuple):
    """In seconds."""

    kernels: float
    later_kernels: float  # Of the second half of the launches.
    builds: float


def times_in(trace: Path) -> Times:
    spans = [each for each in json.loads(trace.read_text())["traceEvents"] if each.get("ph") == "X"]
    launches = [each["dur"] for each in sorted(spans, key=lambda each: each["ts"]) if each["cat"] == "kernel"]
    builds = [each["dur"] for each in spans if each["cat"] != "kernel" and each["name"] in BUILDS]
    if not launches:
        sys.exit("check_costs: the program launched no kernel")
    return Times(*(sum(part) / 1e6 for part in (launches, launches[len(launches) // 2 :], builds)))


def measure(bulkhead: str, flags: list[str], program: list[str]) -> Times:
    with tempfile.TemporaryDirectory(prefix="bulkhead-check-costs-") as scratch:
        trace = Path(scratch) / "trace.json"
        command = [bulkhead, "run", "--no-cache", "--no-capsules", f"--trace={trace}", *flags, "--", *program]
        if subprocess.run(command, env=os.environ | NO_CACHES, stdout=sys.stderr, check=False).returncode:
            sys.exit(f"check_costs: this command failed: {' '.join(command)}")
        return times_in(trace)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench check-costs", description=__doc__)
    parser.add_argument("--bulkhead", default="bulkhead", metavar="FILE")
    parser.add_argument("--check", action="append", metavar="LIST", help="default: bounds, and then all")
    parser.add_argument("program", nargs="+", help="after --")
    options = parser.parse_args()
    # With no check, the kernels are the driver's own build of the program's source.
    bare = measure(options.bulkhead, [], options.program)
    print("no check:", ", ".join(f"{name} {time:.3g} s" for name, time in bare._asdict().items()), flush=True)
    for check in options.check or ("bounds", "all"):
        checked = measure(options.bulkhead, [f"--check={check}"], options.program)
        ratios = (
            f"{name} {time / base:.2f}" for name, time, base in zip(Times._fields, checked, bare) if base
        )
        print(f"--check={check}:", ", ".join(ratios), flush=True)


if __name__ == "__main__":
    main()
