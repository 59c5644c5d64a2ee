"""The `bulkhead` command, which becomes the binary that this package carries."""

import os
import signal
import sys
from pathlib import Path

from ._command import COMMAND


def main() -> None:
    # The program must not inherit what Python changes as it starts: these signals, and the locale's variable.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    entries = (entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    os.execve(COMMAND, ["bulkhead", *sys.argv[1:]], {name: value for name, _, value in entries if name})


if __name__ == "__main__":
    main()
