from __future__ import annotations

import dataclasses
import html
import json
import re
from typing import Any

# Lines of a report that end in a kernel's source.
_EXCERPT = re.compile(r"(    [> ] +\d+ \| )(.*)")
_PLACE = re.compile(r"(  at: .*?:\d+:\d+: )(.*)")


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
    hint: str | None = None

    def __str__(self) -> str:
        return self.text.rstrip("\n")

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        """For a notebook: the text, with the kernel's source highlighted. IPython brings Pygments."""
        from pygments import highlight
        from pygments.formatters import HtmlFormatter
        from pygments.lexers import CLexer

        headline, *lines = str(self).split("\n")
        parts = [f"<b>{html.escape(headline)}</b>"]
        formatter = HtmlFormatter(noclasses=True, nowrap=True)
        has_excerpt = any(map(_EXCERPT.fullmatch, lines))
        for line in lines:
            if match := _EXCERPT.fullmatch(line) or (not has_excerpt and _PLACE.fullmatch(line)):
                label, code = match.groups()
                line = html.escape(label) + highlight(code, CLexer(), formatter).rstrip("\n")
                is_marked = label.lstrip().startswith((">", "at:"))
                parts.append(
                    f'<mark style="background: #ffc80050; color: inherit">{line}</mark>'
                    if is_marked
                    else line
                )
            else:
                parts.append(html.escape(line))
        return '<pre style="white-space: pre-wrap">' + "\n".join(parts) + "</pre>"


def parse(record: bytes) -> Report:
    _kind, line, text = record.decode(errors="replace").split("\n", 2)
    data = json.loads(line)
    known = {field.name: data[field.name] for field in dataclasses.fields(Report) if field.name in data}
    return Report(**{**known, "text": text, "data": data})
