"""Installs the Python applications unless they are there, and prints the interpreter that has them."""

import argparse

from ..install import Installer
from ..options import add_site_options
from ..suites import HERE

parser = argparse.ArgumentParser(description=__doc__)
add_site_options(parser)
options = parser.parse_args()
print(Installer(options.cache.resolve()).pip(HERE / "applications/requirements.txt", options.python))
