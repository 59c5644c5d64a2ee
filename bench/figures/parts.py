"""What is measured for the manual. Each part takes under ten minutes on a GPU."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import ROOT

RUNS = 3

PROGRAMS = ("hashcat", "gemm", "clpeak", "pyopencl")
APPLICATIONS = ("openmm", "opencv", "tinygrad", "pyfai", "lightgbm", "pyclesperanto", "pyvkfft", "sasmodels")
CALLS = (
    "launch",
    "busy-launch",
    "threads",
    "temporary",
    "transfer",
    "start",
    "late-start",
    "churn",
    "footprint",
)
CHECKS = ("--check", "--check=sync")
CHECKED_PROGRAMS = ("gemm", "pyopencl", "openmm")


@dataclass(frozen=True)
class Plan:
    """The sizes of the work on one kind of device."""

    driver: str
    scales: dict[str, float]  # Shares of the applications' steps.
    checked_scales: dict[str, float]  # The same under the checks, which take far longer.
    protection_rows: Sequence[str]
    suspended_mebibytes: int
    suspended_steps: int  # Enough to be still running when it is suspended.


PLANS = {
    "nvidia": Plan(
        driver="libnvidia-opencl.so.1",
        # LightGBM checks that its model has learnt, which takes more steps.
        scales=dict.fromkeys(("openmm", "opencv", "tinygrad"), 0.3) | {"pyfai": 0.1, "lightgbm": 0.5},
        checked_scales={"openmm": 0.1},
        protection_rows=("resident-1G", "resident-8G", "resident-32G"),
        suspended_mebibytes=16384,
        suspended_steps=600,
    ),
    "pocl": Plan(
        driver="libpocl.so.2",
        scales={},
        checked_scales={},
        protection_rows=("resident-64M", "resident-1G"),
        suspended_mebibytes=1024,
        suspended_steps=200,
    ),
}


class Machine:
    """Runs the benchmarks of a build tree on the plan's driver alone."""

    def __init__(self, plan: Plan, tree: Path, python: str, scratch: Path) -> None:
        self.plan, self.tree, self.python, self.scratch = plan, tree, python, scratch
        (scratch / "driver.icd").write_text(plan.driver + "\n")
        # The figures are of the defaults, whatever settings the caller has.
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("OCL_ICD_", "BULKHEAD_"))
        } | {"OCL_ICD_VENDORS": f"{scratch}/"}
        # The applications are modules of the checkout, and run in another folder.
        self.environment["PYTHONPATH"] = ":".join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))

    def device(self) -> str:
        return self._output_of(self.tree / "bench/case", "--device")

    def programs(self) -> dict[str, Any]:
        return self._bench(PROGRAMS, self.plan.scales)

    def applications(self) -> dict[str, Any]:
        return self._bench(APPLICATIONS, self.plan.scales)

    def calls(self) -> dict[str, Any]:
        return self._bench(CALLS, self.plan.scales)

    def checks(self) -> dict[str, Any]:
        return {
            flag: self._bench(CHECKED_PROGRAMS, self.plan.checked_scales, f"--flag={flag}") for flag in CHECKS
        }

    def protection(self) -> Any:
        command = [sys.executable, "-m", "bench.protection", *self.plan.protection_rows, "--one-run"]
        programs = [f"--bulkhead={self.tree}/bin/bulkhead", f"--workload={self.tree}/bench/workload"]
        return self._json_of(*command, *programs, f"--runs={RUNS}")["rows"]

    def suspension(self) -> dict[str, Any]:
        plan = self.plan
        program = (self.tree / "bench/workload", "resident", plan.suspended_mebibytes, plan.suspended_steps)
        script = (ROOT / "tests/gpu/suspend.sh", self.tree, plan.driver, *program)
        outputs = "".join(self._output_of(*script) for _ in range(RUNS))
        return {"bytes": plan.suspended_mebibytes << 20} | {
            step: [float(time) for time in re.findall(rf"^== {step}\n.*?^  (\S+) s$", outputs, re.M | re.S)]
            for step in ("suspend", "resume")
        }

    def _bench(self, cases: Sequence[str], scales: dict[str, float], *flags: str) -> dict[str, Any]:
        figures = {}
        for case in cases:
            options = (
                f"--runs={RUNS}",
                f"--scale={scales.get(case, 1)}",
                f"--python={self.python}",
            )
            for figure in self._json_of(self.tree / "bench/bench", case, *options, *flags)["figures"]:
                figures[figure["name"]] = {
                    "unit": figure["unit"],
                    "direct": figure["direct"]["runs"],
                    "bulkhead": figure["bulkhead"]["runs"],
                    "unprotected_runs": figure["unprotected_runs"],
                }
        return figures

    def _json_of(self, *command: object) -> Any:
        file = self.scratch / "results.json"
        subprocess.run([*map(str, command), f"--json={file}"], env=self.environment, check=True)
        return json.loads(file.read_text())

    def _output_of(self, *command: object) -> str:
        return subprocess.check_output(
            list(map(str, command)), env=self.environment, stderr=subprocess.STDOUT, text=True
        )


PARTS: dict[str, Callable[[Machine], Any]] = {
    "programs": Machine.programs,
    "applications": Machine.applications,
    "calls": Machine.calls,
    "checks": Machine.checks,
    "protection": Machine.protection,
    "suspension": Machine.suspension,
}
