"""Runs the `bulkhead` command that this package carries."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from pathlib import Path

COMMAND = Path(__file__).absolute().parent / "bin/bulkhead"


class BulkheadError(RuntimeError):
    """Bulkhead could not do what was asked. The message gives the cause and the cure."""


def flags(settings: dict[str, object]) -> Iterator[str]:
    for name, value in settings.items():
        for item in value if isinstance(value, (list, tuple)) else [value]:
            if item is not None:
                yield f"--{name.replace('_', '-')}={int(item) if isinstance(item, bool) else item}"


def run(*arguments: str, check: bool = True) -> subprocess.CompletedProcess[bytes]:
    # A session of its own keeps a notebook's interrupt from it.
    result = subprocess.run(
        [str(COMMAND), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
        start_new_session=True,
    )
    if check and result.returncode != 0:
        raise BulkheadError(result.stderr.decode(errors="replace").strip())
    return result
