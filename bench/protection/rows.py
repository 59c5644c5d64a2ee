"""The programs to measure, their lengths on each kind of device, and whether they fit."""

import contextlib
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from conformance.case import Case
from conformance.suites import APPLICATIONS, Site, application, read_application

MIB = 1 << 20
HOST_RESERVE = 1024 * MIB  # For the driver, the program's own arrays and staging.


@dataclass(frozen=True)
class Workload:
    kind: str
    mebibytes: int
    gpu_steps: int  # Two or three seconds on an H100, where the upload allows it.
    cpu_steps: int | None = None  # The same on two cores.


WORKLOADS = {
    "resident-64M": Workload("resident", 64, 28_000, 600),
    "resident-1G": Workload("resident", 1024, 2500, 40),
    "resident-8G": Workload("resident", 8 * 1024, 220),
    "resident-32G": Workload("resident", 32 * 1024, 50),
    "stream": Workload("stream", 32, 330, 250),
    "atomics": Workload("atomics", 16, 6500, 1800),
}
ROWS = (*WORKLOADS, *APPLICATIONS)
GROUPS = {"workloads": tuple(WORKLOADS), "applications": APPLICATIONS}


class Skipped(Exception):
    """Says why a row cannot run on this machine."""


@dataclass(frozen=True)
class Device:
    name: str
    type: str  # "cpu" or "gpu".
    memory: int


def first_device(workload: Path) -> Device:
    asked = subprocess.run([workload, "--device"], capture_output=True, text=True, check=False)
    if asked.returncode != 0:
        sys.exit(f"bench: there is no OpenCL device to measure ({asked.stderr.strip()})")
    facts = dict(re.findall(r"^(name|type|memory) (.*)$", asked.stdout, re.M))
    return Device(facts["name"], facts["type"], int(facts["memory"]))


def host_memory() -> int:
    """What is available, within a container's limit."""
    limits = [int(re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[0]) * 1024]
    for file in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):  # No limit is spelled "max".
            limits.append(int(Path("/sys/fs/cgroup", file).read_text()))
    return min(limits)


def require_room(state: int, device: Device) -> None:
    # The host must hold a checkpoint, and under a CPU driver the state itself as well.
    on_host = state * (2 if device.type == "cpu" else 1) + HOST_RESERVE
    for place, need, room in (("device", state * 21 // 20, device.memory), ("host", on_host, host_memory())):
        if need > room:
            raise Skipped(f"it needs {need // MIB} MiB on the {place}, which has {room // MIB}")


def case_for(row: str, device: Device, site: Site, program: Path, scale: float) -> Case:
    if row in APPLICATIONS:
        if row == "aparapi" and not shutil.which("java"):
            raise Skipped("there is no java")
        try:
            return application(site, row, "--scale", str(scale))
        except (OSError, subprocess.CalledProcessError) as error:
            raise Skipped(f"it cannot be installed: {error}") from error
    workload = WORKLOADS[row]
    steps = workload.cpu_steps if device.type == "cpu" else workload.gpu_steps
    if steps is None:
        raise Skipped("it is sized for a GPU")
    require_room(workload.mebibytes * MIB, device)
    arguments = (program, workload.kind, workload.mebibytes, max(1, round(steps * scale)))
    return Case(row, list(map(str, arguments)), read_application)
