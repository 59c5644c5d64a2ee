"""TEST_PACKAGES names the packages' folder. Without it, they are made of the build in TEST_TREE."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from user import ROOT, User, jars_of

# Maven's runs are too short for the JVM's second compiler to pay.
os.environ["MAVEN_OPTS"] = os.environ.get("MAVEN_OPTS", "") + " -XX:TieredStopAtLevel=1"


@pytest.fixture(scope="session")
def packages(tmp_path_factory: pytest.TempPathFactory) -> Path:
    if folder := os.environ.get("TEST_PACKAGES"):
        return Path(folder)
    output = tmp_path_factory.mktemp("packages")
    tree = os.environ.get("TEST_TREE", str(ROOT / "build"))
    subprocess.run(
        [sys.executable, "-m", "packages", "--from-tree", tree, "--output", output], cwd=ROOT, check=True
    )
    return output


@pytest.fixture(scope="session")
def user(packages: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[User]:
    """Has the wheel in a virtual environment, and the jar with the bindings in ~/jars."""
    with tempfile.TemporaryDirectory(prefix="bulkhead-user-") as home:
        user = User(Path(home))
        wheel = max(packages.glob("*.whl"))
        user.copy(wheel, wheel.name)
        user.run(
            f"python3 -m venv --system-site-packages venv && venv/bin/pip install -q --no-index {wheel.name}"
        )
        user.copy(jars_of(ROOT / "tests/packages/java/pom.xml", tmp_path_factory.mktemp("jars")), "jars")
        user.copy(max(packages.glob("*.jar")), "jars/bulkhead.jar")
        user.environment["CLASSPATH"] = f"{home}/jars/*:."
        yield user
        user.await_own_processes()


@pytest.fixture
def folder(user: User, request: pytest.FixtureRequest) -> Path:
    """A copy of the example whose kernel faults on its line 3."""
    return user.copy(ROOT / "examples/first-crash", "".join(filter(str.isalnum, request.node.name)))
