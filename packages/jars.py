"""Builds the jar, with the binaries inside."""

from __future__ import annotations

import hashlib
import platform
import shutil
from pathlib import Path

from . import binaries


def build(prefix: Path, work: Path, goal: str, folder: Path) -> Path:
    """`goal` is Maven's: "install" also puts the jar in the local repository."""
    shutil.copytree(binaries.ROOT / "packages/java", work)
    pom = work / "pom.xml"
    pom.write_text(pom.read_text().replace("@VERSION@", binaries.version()))

    architecture = {"x86_64": "amd64"}.get(platform.machine(), platform.machine())  # Java's os.arch.
    resources = work / f"src/main/resources/bulkhead/Linux-{architecture}"
    files = binaries.files_under(prefix, "bin", "lib/bulkhead")
    digest = hashlib.sha256()
    for path in files:
        (resources / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(prefix / path, resources / path)
        digest.update((prefix / path).read_bytes())
    (resources / "index").write_text("\n".join([digest.hexdigest()[:16], *map(str, files)]))

    binaries.run("mvn", "-B", "-q", goal, cwd=work)
    return Path(shutil.copy(work / f"target/bulkhead-{binaries.version()}.jar", folder))
