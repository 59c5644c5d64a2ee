"""The stored results of one device, and the build that they came from."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from . import ROOT

DEVICES = ("nvidia", "pocl")


@dataclass
class Results:
    source: str  # The digest of src/ when they were measured.
    device: str
    host: str
    parts: dict[str, Any] = field(default_factory=dict)

    def origin(self) -> tuple[str, str, str]:
        """Parts may be measured in several runs, if all of this stays the same."""
        return self.source, self.device, self.host


def source_digest() -> str:
    digest = hashlib.sha256()
    for file in sorted(path for path in (ROOT / "src").rglob("*") if path.is_file()):
        digest.update(str(file.relative_to(ROOT)).encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()[:16]


def file_of(device: str) -> Path:
    return ROOT / f"bench/figures/{device}.json"


def load(device: str) -> Results:
    return Results(**json.loads(file_of(device).read_text()))


def save(device: str, results: Results) -> None:
    file_of(device).write_text(json.dumps(asdict(results), indent=1) + "\n")
