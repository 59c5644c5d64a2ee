from __future__ import annotations

import dataclasses
import json
from typing import Any


@dataclasses.dataclass(frozen=True)
class Report:
    """One of Bulkhead's reports. The fields are keys of its JSON, and None where it has nothing to say."""

    kind: str
    text: str = dataclasses.field(repr=False)  # As on stderr.
    data: dict[str, Any] = dataclasses.field(repr=False)  # Every key, those below too.
    pid: int | None = None
    device: str | None = None
    what: str | None = None
    kernel: str | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None
    source: str | None = None
    access: str | None = None
    argument: str | None = None
    index: int | None = None
    length: int | None = None
    work_item: list[int] | None = None
    site: str | None = None
    capsule: str | None = None
    outcome: str | None = None
    advice: str | None = None

    def __str__(self) -> str:
        return self.text.rstrip("\n")


def parse(record: bytes) -> Report:
    _kind, line, text = record.decode(errors="replace").split("\n", 2)
    data = json.loads(line)
    known = {field.name: data[field.name] for field in dataclasses.fields(Report) if field.name in data}
    return Report(**{**known, "text": text, "data": data})
