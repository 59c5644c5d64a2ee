"""A shell that stays open, so that a page's commands share a folder and can leave jobs in the background."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from user import User

PROMPT = "\0"
PATIENCE = 120  # Seconds, for a machine that runs other tests too.


class Terminal:
    def __init__(self, shell: subprocess.Popen[bytes], screen: Path) -> None:
        self.shell, self.screen, self.seen = shell, screen, 0

    def folder(self) -> Path:
        return Path(f"/proc/{self.shell.pid}/cwd").readlink()

    def expect(self, command: str, shown: str) -> None:
        """Types the command, and waits until the output is as shown. "..." stands for any text."""
        assert self.shell.stdin
        # The prompt keeps the exit status, for a later `echo $?`.
        self.shell.stdin.write(f"{{ {command}\n}} </dev/null\ns=$?; printf '\\0'; (exit $s)\n".encode())
        self.shell.stdin.flush()
        pattern = re.compile(".*".join(map(re.escape, shown.split("..."))), re.S)
        deadline = time.monotonic() + PATIENCE
        while True:
            text = self.screen.read_text()[self.seen :]
            output = re.sub(r"^Picked up JAVA.*\n", "", text.replace(PROMPT, ""), flags=re.M)
            if PROMPT in text and pattern.fullmatch(output):
                self.seen += len(text)
                return
            assert time.monotonic() < deadline, f"$ {command}\n{output}"
            time.sleep(0.02)


@contextlib.contextmanager
def terminal_of(user: User, folder: Path) -> Iterator[Terminal]:
    screen = folder.with_suffix(".screen")
    with screen.open("ab") as output:
        shell = subprocess.Popen(
            user.shell(),
            cwd=folder,
            env=user.environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    with shell:
        try:
            yield Terminal(shell, screen)
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
