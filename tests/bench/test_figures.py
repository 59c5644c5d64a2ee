"""`./dev figures`, in a copy of the checkout and on a stand-in for the benchmark."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = ("README.md", "docs/reference/performance.md")
BENCH = """#!/bin/sh
[ -z "$FAIL" ] || exit 1
echo "$* $(cat "$OCL_ICD_VENDORS"*.icd) ${BULKHEAD_CHECK-defaults}" >>"$0.log"
for last; do :; done
echo '{"figures": [{"name": "'$1'/run", "unit": "s", "unprotected_runs": 1,
  "direct": {"runs": [0.003, 0.004, 9]}, "bulkhead": {"runs": [0, 0.001, 0.002]}}]}' >"${last#*=}"
"""


class Checkout:
    def __init__(self, root: Path) -> None:
        self.root = root
        shutil.copytree(ROOT / "bench", root / "bench")
        for name, text in {
            **{page: (ROOT / page).read_text() for page in PAGES},
            "src/main.cpp": "int main() {}",
            "tree/bench/case": "#!/bin/sh\nprintf 'Stand-in, driver 1'",
            "tree/bench/bench": BENCH,
        }.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
            (root / name).chmod(0o755)

    def figures(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", "bench.figures", "--tree=tree", *arguments]
        environment = os.environ | variables
        return subprocess.run(command, cwd=self.root, env=environment, capture_output=True, text=True)

    def pages(self) -> str:
        return "".join((self.root / page).read_text() for page in PAGES)

    def stored(self, device: str) -> Path:
        return self.root / f"bench/figures/{device}.json"

    def adopt_results(self) -> None:
        """Makes the published results those of this copy and its stand-in."""
        for device in ("nvidia", "pocl"):
            parts = json.loads(self.stored(device).read_text())["parts"]
            assert self.figures(device, "programs").returncode == 0
            results = json.loads(self.stored(device).read_text())
            self.stored(device).write_text(json.dumps(results | {"parts": parts}))


@pytest.fixture
def checkout(tmp_path: Path) -> Checkout:
    return Checkout(tmp_path)


def test_the_pages_show_the_stored_results_of_one_build(checkout: Checkout) -> None:
    published = checkout.pages()
    outcome = checkout.figures()
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert checkout.pages() == published, "run ./dev figures"


def test_a_part_is_measured_with_the_defaults_and_replaces_its_rows(checkout: Checkout) -> None:
    checkout.adopt_results()
    assert checkout.figures("nvidia", "applications", "--python=own", BULKHEAD_CHECK="all").returncode == 0
    assert "| OpenMM | 4 ms | 0.25\\* | " in checkout.pages()
    assert "| GPU | Stand-in, driver 1 |" in checkout.pages()
    runs = (checkout.root / "tree/bench/bench.log").read_text().splitlines()
    (run,) = (line for line in runs if line.startswith("lightgbm "))
    assert run.startswith("lightgbm --runs=3 --scale=0.5 --python=own ")
    assert run.endswith(" libnvidia-opencl.so.1 defaults")


def test_the_tables_never_mix_two_builds(checkout: Checkout) -> None:
    checkout.adopt_results()
    published = checkout.pages()
    (checkout.root / "src/main.cpp").write_text("int main() { return 1; }")
    assert checkout.figures("pocl", "programs").returncode == 0
    outcome = checkout.figures()
    assert outcome.returncode == 1
    assert outcome.stdout.splitlines()[1:] == [
        "  ./dev figures nvidia",
        "  ./dev figures pocl applications calls checks protection suspension",
    ]
    assert checkout.pages() == published


def test_a_part_that_fails_loses_nothing(checkout: Checkout) -> None:
    stored = checkout.stored("pocl").read_text()
    outcome = checkout.figures("pocl", "calls", FAIL="1")
    assert outcome.returncode == 1
    assert "this command failed" in outcome.stderr
    assert checkout.stored("pocl").read_text() == stored


def test_an_unknown_part_is_refused(checkout: Checkout) -> None:
    assert "there is no part 'call'" in checkout.figures("pocl", "call").stderr
