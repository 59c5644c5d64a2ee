from __future__ import annotations

import dataclasses
import os
import tempfile
from pathlib import Path
from typing import Any

from ._command import BulkheadError, flags, run


@dataclasses.dataclass(frozen=True)
class Capsule:
    """A saved launch, whose arguments are NumPy arrays by their names in the kernel's source."""

    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]  # These two are empty if the program gave none.
    global_offset: tuple[int, ...]
    before: dict[str, Any] = dataclasses.field(repr=False)
    after: dict[str, Any] = dataclasses.field(repr=False)  # Empty unless the launch ran to its end.
    outcome: str  # What `bulkhead replay` said.


def load_capsule(path: str | os.PathLike[str], **options: object) -> Capsule:
    """Runs a capsule's launch in another process, and returns its arguments before and after. It needs NumPy.

    Each keyword is a flag of `bulkhead replay`, such as select="cpu" or source="fixed.cl".
    """
    import numpy

    with tempfile.TemporaryDirectory(prefix="bulkhead-") as folder:
        saved = Path(folder) / "arguments.npz"
        result = run("replay", f"--save={saved}", *flags(options), str(Path(path).absolute()), check=False)
        if not saved.exists():
            raise BulkheadError(result.stderr.decode(errors="replace").strip())
        with numpy.load(saved) as file:
            arrays = dict(file)

    def at(moment: str) -> dict[str, Any]:
        return {key.split("/", 1)[1]: array for key, array in arrays.items() if key.startswith(moment + "/")}

    return Capsule(
        kernel=arrays["kernel"].item().decode(errors="replace"),
        global_size=tuple(arrays["global_size"].tolist()),
        local_size=tuple(arrays["local_size"].tolist()),
        global_offset=tuple(arrays["global_offset"].tolist()),
        before=at("before"),
        after=at("after"),
        outcome=(result.stdout + result.stderr).decode(errors="replace").strip(),
    )
