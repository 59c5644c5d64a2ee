"""Someone who is not root, and has no checkout."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NOBODY = 65534


class User:
    def __init__(self, home: Path) -> None:
        self.home = home
        (home / "tmp").mkdir()
        (home / "vendors").mkdir()
        (home / "vendors/pocl.icd").write_text("libpocl.so.2\n")
        self.environment = {
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "JAVA_TOOL_OPTIONS": f"-XX:TieredStopAtLevel=1 -XX:-UsePerfData -Djava.io.tmpdir={home}/tmp",
            "PATH": f"{home}/venv/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "OCL_ICD_VENDORS": f"{home}/vendors/",
            "BULKHEAD_LEASE_DIR": str(home / "leases"),
        }
        self.give(home)

    def give(self, path: Path) -> None:
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", path], check=True)

    def copy(self, source: Path, name: str) -> Path:
        target = self.home / name
        shutil.copytree(source, target) if source.is_dir() else shutil.copy(source, target)
        self.give(self.home / Path(name).parts[0])
        return target

    def await_own_processes(self) -> None:
        """A worker may stay for a few seconds, to fill the cache of built programs."""

        def is_ours(program: Path) -> bool:
            with contextlib.suppress(OSError):
                return self.home in program.readlink().parents
            return False

        deadline = time.monotonic() + 30
        while any(map(is_ours, Path("/proc").glob("[0-9]*/exe"))):
            assert time.monotonic() < deadline, "a process was left behind"
            time.sleep(0.1)

    def shell(self) -> list[str]:
        ids = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        return [*(["setpriv", *ids] if os.geteuid() == 0 else []), "bash"]

    def run(self, script: str, folder: Path | None = None, status: int | None = 0, timeout: int = 300) -> str:
        """Returns stdout and stderr together, and asserts the exit status."""
        result = subprocess.run(
            [*self.shell(), "-c", script],
            cwd=folder or self.home,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=timeout,
            check=False,
        )
        assert status is None or result.returncode == status, result.stdout
        return "".join(
            line for line in result.stdout.splitlines(True) if not line.startswith("Picked up JAVA")
        )


def jars_of(pom: Path, folder: Path) -> Path:
    goal = ["dependency:copy-dependencies", f"-DoutputDirectory={folder}"]
    work = f"-Dmdep.markersDirectory={folder}"
    subprocess.run(["mvn", "-B", "-q", "-f", str(pom), *goal, work], check=True)
    return folder
