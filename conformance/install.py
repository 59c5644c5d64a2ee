"""Fetches what Debian lacks, with each registry's own client. Its packages are in scripts/packages.txt."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

# Mesa shows its CPU device only when asked to.
ENABLE_LLVMPIPE = {"RUSTICL_ENABLE": "llvmpipe", "LP_CL": "1"}


@dataclass(frozen=True)
class Installer:
    cache: Path

    DRIVERS: ClassVar = ("pocl", "oclgrind", "conda-pocl", "intel", "mesa")

    def conda(self, package: str) -> Path:
        prefix = self.cache / "conda" / package
        if not any(prefix.glob(f"conda-meta/{package}-*.json")):
            if not shutil.which("micromamba"):
                sys.exit(
                    f"conformance: {package} comes from conda-forge; install micromamba, or name other suites"
                )
            announce(package, "conda-forge")
            subprocess.run(
                ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package], check=True
            )
        return prefix

    def debian(self, package: str) -> Path:
        """Unpacked and not installed, since a driver's package would register it for every program."""
        prefix = self.cache / "debian" / package
        if not prefix.exists():
            announce(package, "Debian")
            with tempfile.TemporaryDirectory() as folder:
                subprocess.run(["apt-get", "-qq", "download", package], cwd=folder, check=True)
                prefix.parent.mkdir(parents=True, exist_ok=True)
                subprocess.run(["dpkg", "--extract", *Path(folder).glob("*.deb"), prefix], check=True)
        return prefix

    def maven(self, pom: Path) -> Path:
        """The folder that holds the jars on which `pom` depends."""
        jars = self.cache / "jars" / pom.parent.name
        if not jars.exists():
            announce(pom.parent.name, "Maven Central")
            partial = jars.with_suffix(".partial")
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
            subprocess.run(["mvn", "-q", "-B", "-f", pom, *goal], check=True)
            partial.rename(jars)
        return jars

    def pip(self, requirements: Path, python: str) -> Path:
        """An interpreter like `python` that has `requirements` and nothing else."""
        prefix = self.cache / "python" / requirements.parent.name
        stamp, wanted = prefix / "installed.txt", f"{python}\n{requirements.read_text()}"
        if not stamp.exists() or stamp.read_text() != wanted:
            announce(requirements.parent.name, "PyPI")
            subprocess.run([python, "-m", "venv", "--clear", prefix], check=True)
            flags = ["--quiet", "--only-binary=:all:", "--requirement", str(requirements)]
            subprocess.run([prefix / "bin/pip", "install", *flags], check=True)
            stamp.write_text(wanted)
        return prefix / "bin/python"

    def driver(self, name: str) -> str:
        """The library of one of DRIVERS, as an .icd file would name it."""
        if name == "pocl":
            return Path("/etc/OpenCL/vendors/pocl.icd").read_text().strip()
        if name == "oclgrind":
            return "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
        if name == "mesa":
            return str(next(self.debian("mesa-opencl-icd").glob("usr/lib/*/libRusticlOpenCL.so.1")))
        package, icd = {"conda-pocl": ("pocl", "pocl*.icd"), "intel": ("intel-opencl-rt", "intel*.icd")}[name]
        return next((self.conda(package) / "etc/OpenCL/vendors").glob(icd)).read_text().strip()

    def alone(self, name: str) -> dict[str, str]:
        """Variables under which a program sees only that driver."""
        library = self.driver(name)
        # A driver from conda-forge cannot load once a program has loaded the system's older C++ runtime.
        runtimes = [
            folder / "libstdc++.so.6" for folder in Path(library).parents if folder.is_relative_to(self.cache)
        ]
        preload = " ".join(str(runtime) for runtime in runtimes if runtime.exists())
        vendors = self.vendors_folder(name, [library])
        return {"OCL_ICD_VENDORS": vendors, "OCL_ICD_FILENAMES": "", "LD_PRELOAD": preload, **ENABLE_LLVMPIPE}

    def cuda_loader(self) -> Path:
        return next(self.conda("cuda-opencl").glob("targets/*/lib/libOpenCL.so.1"))

    def vendors_folder(self, name: str, libraries: Iterable[str]) -> str:
        """A value for OCL_ICD_VENDORS. Only a folder with a trailing slash works with every loader."""
        folder = self.cache / "vendors" / name
        folder.mkdir(parents=True, exist_ok=True)
        for index, library in enumerate(libraries):
            (folder / f"{index}.icd").write_text(library + "\n")
        return f"{folder}/"


def announce(what: str, source: str) -> None:
    print(f"conformance: installing {what} from {source}", file=sys.stderr, flush=True)
