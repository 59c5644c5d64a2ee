"""Leaves the tarball, the Debian package, the wheel and the jar in a folder."""

from __future__ import annotations

import argparse
import platform
import shutil
import tempfile
from pathlib import Path

from . import binaries, jars, wheels


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("--output", type=Path, default=binaries.ROOT / "build", metavar="FOLDER")
    parser.add_argument(
        "--from-tree",
        type=Path,
        metavar="FOLDER",
        help="pack this build as a wheel and a jar for this system only, and install nothing",
    )
    options = parser.parse_args()
    output = options.output.resolve()
    output.mkdir(parents=True, exist_ok=True)
    tree = options.from_tree or binaries.ROOT / "build-portable"
    if not options.from_tree:
        binaries.build(tree, binaries.options_for(binaries.old_glibc_toolchain()))

    name = f"bulkhead-{binaries.version()}-linux-{platform.machine()}"
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        prefix = binaries.stage(tree, work / name)
        portable_tag = f"manylinux_{binaries.OLDEST_GLIBC.replace('.', '_')}_{platform.machine()}"
        made = [
            wheels.write(prefix, wheels.local_tag() if options.from_tree else portable_tag, output),
            jars.build(prefix, work / "java", "package" if options.from_tree else "install", output),
        ]
        if not options.from_tree:
            made.append(output / f"{name}.tar.gz")
            binaries.run("tar", "--owner=0", "--group=0", "-czf", made[-1], name, cwd=work)
            # dpkg-shlibdeps would ask for this system's glibc, in which some symbols have moved.
            depends = f"CPACK_DEBIAN_PACKAGE_DEPENDS=libc6 (>= {binaries.OLDEST_GLIBC})"
            settings = ["-D", "CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF", "-D", depends]
            binaries.run("cpack", "--config", tree / "CPackConfig.cmake", "-B", work / "deb", *settings)
            made += [Path(shutil.copy(deb, output)) for deb in (work / "deb").glob("*.deb")]
    print(*made, sep="\n")


if __name__ == "__main__":
    main()
