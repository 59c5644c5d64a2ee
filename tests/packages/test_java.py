import json
import re
from pathlib import Path

import pytest
from user import ROOT, User

LINE = "kernel.cl:3:3: atomic_inc(&counts[age]);"


@pytest.fixture(scope="module")
def java(user: User) -> str:
    """The command that runs a class of the java folder."""
    folder = user.copy(ROOT / "tests/packages/java", "java")
    user.run("javac -g --release 8 -Xlint:-options -proc:none *.java", folder)
    return f'java -cp "$CLASSPATH:{folder}"'


def test_jogamp_survives(user: User, folder: Path, java: str) -> None:
    output = user.run(f"{java} WithJogamp", folder)
    assert LINE in output and output.endswith("survived a fault\n")


def test_aparapi_survives(user: User, folder: Path, java: str) -> None:
    output = user.run(f"{java} WithAparapi", folder)
    assert ": this->counts[this->ages[" in output and output.endswith("survived a fault\n")


def test_junit_fails_the_guilty_tests_and_goes_on(user: User, folder: Path, java: str) -> None:
    launcher = "org.junit.platform.console.ConsoleLauncher execute --disable-ansi-colors --details=summary"
    output = user.run(f"{java} {launcher} -c CountTest 2>/dev/null", folder, status=1)
    assert " 3 tests successful" in output and " 2 tests failed" in output
    assert output.count(LINE) == 2


def test_junit_gives_each_test_its_own_report(user: User, folder: Path, java: str) -> None:
    launcher = "org.junit.platform.console.ConsoleLauncher execute --disable-ansi-colors --details=summary"
    user.run(
        f"BULKHEAD_CHECK=bounds BULKHEAD_REPORT=reports.jsonl {java} {launcher} -c CountTest",
        folder,
        status=1,
    )
    stacks = [json.loads(line)["stack"] for line in (folder / "reports.jsonl").read_text().splitlines()]
    assert len(stacks) == 3 and stacks[0][-1]["function"] == "CountTest.bFaults"


@pytest.mark.parametrize("collects", ["false", "true"])
def test_a_leak_does_not_depend_on_the_collector(user: User, folder: Path, java: str, collects: str) -> None:
    user.run(f"bulkhead run --fail-on leak --report leaks.jsonl -- {java} Leaky {collects}", folder, status=1)
    leaks = json.loads((folder / "leaks.jsonl").read_text())["leaks"]
    assert {(leak["type"], leak["state"]) for leak in leaks} == {
        ("buffer", "lost"),
        ("program", "lost"),
        ("context", "held"),
        ("command queue", "held"),
        ("kernel", "held"),
    }


def test_the_agent_needs_no_change_to_the_program(user: User, folder: Path, java: str) -> None:
    agent = "-javaagent:$HOME/jars/bulkhead.jar=--check=bounds,nan,--report=reports.jsonl"
    output = user.run(f"{java} {agent} Counter -1", folder)
    assert output.endswith("counted 0\nbulkhead: checked 1 kernel in full\n")
    assert '"bad-access"' in (folder / "reports.jsonl").read_text()


def test_a_jdk_that_restricts_native_code(user: User, folder: Path, java: str) -> None:
    releases = {path.parent: path.read_text() for path in Path("/usr/lib/jvm").glob("*/release")}
    recent = [
        home for home, text in releases.items() if re.search(r'^JAVA_VERSION="(2[4-9]|[3-9]\d)', text, re.M)
    ]
    if not recent:
        pytest.skip("needs JDK 24 or later in /usr/lib/jvm")
    for access in ("warn", "deny"):
        strict = f"{recent[0]}/bin/{java} --illegal-native-access={access}"
        output = user.run(f"{strict} -javaagent:$HOME/jars/bulkhead.jar Idle", folder)
        assert output == "0 reports\njava.lang is closed\n"
    assert "give it --enable-native-access" in user.run(f"{strict} Idle enable", folder, status=1)
    allowed = f"{strict} --enable-native-access=ALL-UNNAMED -javaagent:$HOME/jars/bulkhead.jar=--check=bounds"
    assert LINE in user.run(f"{allowed} Counter -1", folder)


def test_a_mistake_is_named(user: User, folder: Path, java: str) -> None:
    assert "OpenCL has already been used" in user.run(f"{java} Counter 5 enable-too-late", folder, status=1)
    output = user.run(f"{java} -javaagent:$HOME/jars/bulkhead.jar=--timeout=soon Counter 5", folder, status=2)
    assert "--timeout" in output and "soon" in output
    output = user.run(f"BULKHEAD_TIMOUT=1s {java} -javaagent:$HOME/jars/bulkhead.jar Idle", folder)
    assert output.count("did you mean BULKHEAD_TIMEOUT?") == 1


def test_jvms_share_the_binaries_and_mend_them(user: User, folder: Path, java: str) -> None:
    command = f"{java} -Dbulkhead.dir=unpacked -javaagent:$HOME/jars/bulkhead.jar Counter 5"
    assert user.run(f"{command} & {command} & {command}; wait", folder).count("counted 1") == 3
    [prefix] = (folder / "unpacked").iterdir()
    (prefix / "lib/bulkhead/bulkhead-worker").unlink()
    assert "counted 1" in user.run(command, folder)
    prefix.chmod(0o777)
    assert "is not this user's private folder" in user.run(command, folder, status=2)


@pytest.mark.parametrize("start", ["{java} -javaagent:$HOME/jars/bulkhead.jar", "bulkhead run -- {java}"])
def test_a_second_jvm_borrows_its_worker(user: User, folder: Path, java: str, start: str) -> None:
    command = f"BULKHEAD_CACHE_DIR=$PWD/cache BULKHEAD_TRACE=$PWD/trace.json {start.format(java=java)}"
    for age, borrows in ((5, False), (61, True)):
        assert user.run(f"{command} -Dstart.millis=100 Counter {age}", folder) == "counted 1\n"
        assert ("borrow early workers" in (folder / "trace.json").read_text()) == borrows
