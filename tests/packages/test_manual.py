"""Runs the manual's walks, and compares their output. "..." in a page stands for any text."""

import re
from pathlib import Path

import pytest
from user import ROOT, User


def console_blocks(page: str) -> list[str]:
    return re.findall(r"^```console\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


@pytest.mark.parametrize("page", ["README.md", "docs/c.md", "docs/python.md", "docs/java.md"])
def test_the_output_is_as_shown(user: User, folder: Path, page: str) -> None:
    steps = [step for block in console_blocks(page) for step in re.split(r"^\$ ", block, flags=re.M)[1:]]
    assert steps
    for step in steps:
        command, _, shown = step.partition("\n")
        output = user.run(
            f"{command}\ntrue", folder
        )  # With more to do, the shell says that a command crashed.
        pattern = ".*".join(map(re.escape, shown.split("...")))
        assert re.fullmatch(pattern, output, re.S), f"$ {command}\n{output}"


def test_every_link_leads_somewhere() -> None:
    def anchors(page: Path) -> set[str]:
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in [ROOT / "README.md", ROOT / "examples/README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
