"""Runs the tests that concern a driver under each pose, and on other real drivers with the quick suites."""

import argparse
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from .install import Installer
from .options import add_site_options
from .suites import QUICK_SUITES

POSES = ("rocm", "intel-gpu", "rusticl")
REAL = ("intel", "conda-pocl", "mesa")


# Tests that need what a real driver lacks, and would fail on it directly.
NEEDS_A_GPU = "Checkpoints.(AreDrained|InTheBackground|ThatAKillCuts)|GuestMemory.OnADiscreteGpu"
LEFT_OUT = {
    "intel": [NEEDS_A_GPU],
    "mesa": [
        NEEDS_A_GPU,
        "Deadlines.(AnEndlessKernel|TheLimitHolds)|GuiltyLaunch.SkipUndoes",  # llvmpipe ends every loop.
        "Divergence[.]",  # Its kernels cannot read a clock.
        "Recovery.EveryKindOfObject",  # It has no out-of-order queues,
        "JournalMemory.ATiedContext|NoRecovery.ForAContextWithSvm",  # and no SVM.
    ],
}


def passes(title: str, command: list[str], environment: Mapping[str, str]) -> bool:
    print(f"== {title}", flush=True)
    return subprocess.run(command, env={**os.environ, **environment}, check=False).returncode == 0


def tests_pass(name: str, tree: Path, labels: str, environment: Mapping[str, str]) -> bool:
    jobs = str(len(os.sched_getaffinity(0)) + 1)
    command = ["ctest", "--test-dir", str(tree), "--parallel", jobs, "--output-on-failure", "-L", labels]
    command += ["-E", "|".join(LEFT_OUT[name])] if name in LEFT_OUT else []
    return passes(f"{name}: tests", command, environment)


def driver_passes(name: str, tree: Path, install: Installer) -> bool:
    if name in POSES:
        pose = {"TEST_DRIVER_POSE": name.removesuffix("-gpu")}
        return tests_pass(name, tree, "containment|recovery|sharing|lifecycle", pose)
    real = {**install.alone(name), "TEST_OPENCL_DRIVER": install.driver(name)}
    suites = [sys.executable, "-m", "conformance", "--bulkhead", str(tree / "bin/bulkhead"), "--quick"]
    # JogAmp's cases need two devices, which only PoCL can make.
    suites += [suite for suite in QUICK_SUITES if suite != "jogamp" or name == "conda-pocl"]
    tests = tests_pass(name, tree, "containment|recovery|vendors", real)
    return passes(f"{name}: suites", [*suites, "--driver", name, "--cache", str(install.cache)], {}) and tests


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev drivers", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"of {', '.join(POSES + REAL)} (default: all)"
    )
    add_site_options(parser)
    options = parser.parse_args()
    for name in set(options.names) - set(POSES + REAL):
        parser.error(f"there is no driver or pose called {name}")
    tree = options.bulkhead.resolve().parent.parent
    install = Installer(options.cache.resolve())
    failed = [name for name in options.names or POSES + REAL if not driver_passes(name, tree, install)]
    sys.exit(f"drivers: failures on {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
