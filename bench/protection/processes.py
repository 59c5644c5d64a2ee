"""What /proc shows of a run: its workers, and its program's memory and threads."""

import contextlib
import os
import re
import signal
from pathlib import Path


def status_of(pid: int | str) -> str:
    """Empty if the process has gone."""
    try:
        return Path(f"/proc/{pid}/status").read_text(errors="replace")
    except OSError:
        return ""


def peak_memory(pid: int) -> int:
    """Resident bytes. Unlike ru_maxrss this leaves out children. Some sandboxes give only VmRSS."""
    return 1024 * max(map(int, re.findall(r"^Vm(?:HWM|RSS):\s*(\d+)", status_of(pid), re.M)), default=0)


def is_probing(program: int) -> bool:
    """Whether it still lists its drivers' devices. A kill then would cost it a driver, and not a context."""
    try:
        threads = os.listdir(f"/proc/{program}/task")
    except OSError:
        return False
    return any("bulkhead-probe" in status_of(f"{program}/task/{thread}") for thread in threads)


class ProcessTree:
    """The descendants of one process. It reads each process's parent once, so that polling stays cheap."""

    def __init__(self, root: int) -> None:
        self.root = root
        self.parents: dict[int, int] = {}

    def workers(self) -> dict[int, int]:
        """Each live worker, and the program that it serves: the parent of its monitor."""
        for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()} - self.parents.keys():
            if parent := re.search(r"^PPid:\s*(\d+)", status_of(pid), re.M):
                self.parents[pid] = int(parent[1])
        family = [self.root]
        for member in family:
            family += [pid for pid, parent in self.parents.items() if parent == member and pid not in family]
        return {pid: self.parents[self.parents[pid]] for pid in family[1:] if is_live_worker(pid)}


def is_live_worker(pid: int) -> bool:
    return re.match(r"Name:\s*bulkhead-worker\n.*^State:\s*[^\sZX]", status_of(pid), re.M | re.S) is not None


def kill_workers(root: int) -> bool:
    """Whether there were any. The tree is read afresh, since an old pid may be another process's by now."""
    killed = False
    for pid in ProcessTree(root).workers():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
            killed = True
    return killed
