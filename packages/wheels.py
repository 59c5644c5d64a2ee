"""Writes the wheel. It is also the build backend of `pip install`, which compiles for this machine."""

from __future__ import annotations

import base64
import hashlib
import platform
import stat
import tempfile
import zipfile
from pathlib import Path

from . import binaries
from .binaries import ROOT

_METADATA = """Metadata-Version: 2.1
Name: bulkhead
Version: {version}
Summary: A fault-tolerant OpenCL runtime for Linux
License: Apache-2.0
Requires-Python: >=3.9
"""


_ENTRY_POINTS = """[console_scripts]
bulkhead = bulkhead.__main__:main

[pytest11]
bulkhead = bulkhead.pytest_plugin
"""


def write(prefix: Path, tag: str, folder: Path) -> Path:
    name = f"bulkhead-{binaries.version()}"
    info = f"{name}.dist-info"
    sources = ROOT / "packages/python"
    files = {
        str(path): sources / path
        for path in binaries.files_under(sources, "bulkhead")
        if path.suffix != ".pyc"
    }
    for path in binaries.files_under(prefix, "bin", "lib/bulkhead"):
        files[f"bulkhead/{path}"] = prefix / path
    for path in binaries.files_under(prefix, "include", "share/man"):
        files[f"{name}.data/data/{path}"] = prefix / path
    files[f"{info}/LICENSE"] = ROOT / "LICENSE"
    texts = {
        f"{info}/METADATA": _METADATA.format(version=binaries.version()),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: bulkhead\nRoot-Is-Purelib: false\n"
        f"Tag: py3-none-{tag}\n",
        f"{info}/entry_points.txt": _ENTRY_POINTS,
    }

    wheel = folder / f"{name}-py3-none-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        record = []

        def add(member: str, data: bytes, mode: int = 0o644) -> None:
            entry = zipfile.ZipInfo(member)
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record.append(f"{member},sha256={digest},{len(data)}\n")

        for member, path in files.items():
            add(member, path.read_bytes(), 0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
        for member, text in texts.items():
            add(member, text.encode())
        add(f"{info}/RECORD", "".join([*record, f"{info}/RECORD,,\n"]).encode())
    return wheel


def local_tag() -> str:
    return f"linux_{platform.machine()}"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as work:
        tree = Path(work, "build")
        binaries.build(tree, [])
        return write(binaries.stage(tree, Path(work, "prefix")), local_tag(), Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"bulkhead-{binaries.version()}"
    metadata = f"--add-virtual-file={name}/PKG-INFO:" + _METADATA.format(version=binaries.version())
    archive = Path(sdist_directory, f"{name}.tar.gz").resolve()
    binaries.run("git", "archive", f"--prefix={name}/", metadata, "-o", archive, "HEAD", cwd=ROOT)
    return archive.name
