"""Follows the manual as a user would: types its commands, compares their output, and follows its links."""

import re
import subprocess
from pathlib import Path

import pytest
from terminal import terminal_of
from user import ROOT, User

GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
WALKS = [ROOT / "README.md", *(ROOT / f"docs/start/{name}.md" for name in ("c", "python", "java"))]
PAGES = [
    *ROOT.glob("*.md"),
    *(page for folder in ("docs", "bench", "examples", "tests") for page in (ROOT / folder).rglob("*.md")),
]


def steps_of(page: Path) -> list[tuple[str, str]]:
    """Each command of its `console` blocks, with the output that is shown."""
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text(), re.M | re.S)
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.M)


@pytest.mark.parametrize("page", WALKS + GUIDES, ids=lambda page: page.stem)
def test_the_output_is_as_shown(user: User, page: Path) -> None:
    steps = steps_of(page)
    assert any(shown for _, shown in steps)
    clone = user.copy(ROOT / "examples", f"clone-{page.stem}/examples").parent
    with terminal_of(user, clone) as terminal:
        for command, shown in steps:
            if command.startswith("mvn "):  # Only the tests' own user has Maven's downloads and settings.
                subprocess.run(command, shell=True, cwd=terminal.folder(), check=True)
                user.give(clone)
            else:
                terminal.expect(command, shown)


def links_of(page: Path) -> list[tuple[Path, str]]:
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def test_every_link_leads_somewhere() -> None:
    def anchors(page: Path) -> set[str]:
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    assert not [
        f"{page}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


def test_the_readme_lists_every_page_for_users() -> None:
    listed = {target for target, _ in links_of(ROOT / "README.md")}
    assert {page for page in (ROOT / "docs").rglob("*.md") if page.parent.name != "contributing"} <= listed
