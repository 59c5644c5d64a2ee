"""The options that say where Bulkhead and the outside programs are. The protection benchmark has them too."""

import argparse
import os
from pathlib import Path


def add_site_options(parser: argparse.ArgumentParser) -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bulkhead-conformance"
    bulkhead = Path(__file__).parent.parent / "build/bin/bulkhead"
    add = parser.add_argument
    add("--bulkhead", type=Path, default=bulkhead, metavar="FILE", help="the bulkhead command to test")
    add("--cache", type=Path, default=cache, metavar="FOLDER", help="for downloads, direct results and logs")
    add("--root", type=Path, default=Path("/"), metavar="FOLDER", help="where the suites' packages lie")
    add("--python", default="/usr/bin/python3", metavar="FILE", help="an interpreter that has PyOpenCL")
    add("--preinstalled", action="store_true", help="take the applications from --python, and not from PyPI")
