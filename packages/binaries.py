"""Builds the binaries, and stages them as an installation."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OLDEST_GLIBC = "2.28"
_CONDA_PLATFORM = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


def version() -> str:
    return re.findall(r"project\(Bulkhead VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]


def run(*command: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(command, cwd=cwd, check=True)


def conda_prefix(name: str, *packages: str) -> Path:
    prefix = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bulkhead-package" / name
    done = prefix / "packages.txt"
    if not done.exists() or done.read_text() != " ".join(packages):
        if not shutil.which("micromamba"):
            sys.exit(f"package: {', '.join(packages)} come from conda-forge; install micromamba")
        print(f"package: installing {' '.join(packages)} in {prefix}", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages)
        done.write_text(" ".join(packages))
    return prefix


def old_glibc_toolchain() -> Path:
    """Debian's static C++ and Clang libraries need its own glibc, so those come with the compiler."""
    target = _CONDA_PLATFORM[platform.machine()]
    wanted = [f"gxx_{target}=14", f"sysroot_{target}={OLDEST_GLIBC}", "clangdev=19", "llvmdev=19"]
    prefix = conda_prefix("toolchain", *wanted, "zstd-static", "zlib", "backtrace")
    # Or every binary would look for libraries, a user's drivers among them, in this folder first.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.write_text(specs.read_text().replace(f"-rpath {prefix}/lib", ""))
    return prefix


def options_for(toolchain: Path) -> list[str]:
    return [
        f"-DCMAKE_CXX_COMPILER={toolchain}/bin/{platform.machine()}-conda-linux-gnu-g++",
        "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
        # Header-only libraries come from the system, but the C library's headers must not.
        "-DCMAKE_CXX_FLAGS=-idirafter /usr/include",
        f"-DCMAKE_EXE_LINKER_FLAGS=-L{toolchain}/lib",
        f"-DCMAKE_LIBRARY_ARCHITECTURE={platform.machine()}-linux-gnu",
        f"-DBULKHEAD_LLVM={toolchain}",
        f"-DBULKHEAD_BACKTRACE={toolchain}/lib/libbacktrace.a",
    ]


def build(tree: Path, options: list[str]) -> None:
    run("cmake", "-S", ROOT, "-B", tree, "-GNinja", "--log-level=WARNING", "-DBUILD_TESTING=OFF", *options)
    run("cmake", "--build", tree)


def stage(tree: Path, prefix: Path) -> Path:
    """An installation that can be moved anywhere."""
    command = ["cmake", "--install", str(tree), "--prefix", str(prefix), "--strip"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(prefix / "lib/bulkhead/vendors")  # It names this place.
    return prefix


def files_under(prefix: Path, *folders: str) -> list[Path]:
    """Relative to the prefix."""
    found = (path for folder in folders for path in (prefix / folder).rglob("*") if path.is_file())
    return sorted(path.relative_to(prefix) for path in found)
