"""Counts how runs with kills ended."""

from collections import Counter
from dataclasses import dataclass, field

from .runner import Ending, Run


@dataclass
class Tally:
    runs: int = 0
    right_endings: int = 0
    kills: int = 0
    survived: int = 0  # Only the answer at the end shows that a recovery was right.
    missed_runs: int = 0  # No kill of theirs left a report and they ended right, so they prove nothing.
    losses: dict[str, int] = field(default_factory=dict)  # Runs, by the report's outcome.
    wrong_answers: list[str] = field(default_factory=list)
    hangs: list[str] = field(default_factory=list)

    def add(self, run: Run) -> None:
        if run.survived and not run.kills:
            self.missed_runs += 1
            return
        self.runs += 1
        self.right_endings += (
            run.survived
        )  # A program that carries on without its lost context does not count.
        self.kills += run.kills
        self.survived += run.kills * run.survived
        if run.ending is Ending.WRONG:
            self.wrong_answers.append(run.problem)
        elif run.ending is Ending.HANG:
            self.hangs.append(run.problem)
        elif run.loss:
            self.losses[run.loss] = self.losses.get(run.loss, 0) + 1

    @property
    def sound(self) -> bool:
        return not self.wrong_answers and not self.hangs

    def summary(self) -> str:
        return (
            f"{self.kills} kills in {self.runs} runs; right endings {self.right_endings}, "
            f"loud losses {sum(self.losses.values())}, wrong answers {len(self.wrong_answers)}, "
            f"hangs {len(self.hangs)}; {self.missed_runs} more runs that no kill reached"
        )

    def notes(self) -> list[str]:
        return [
            *(f"lost {count}: {outcome}" for outcome, count in Counter(self.losses).most_common()),
            *(f"WRONG: {problem}" for problem in self.wrong_answers),
            *(f"HANG: {problem}" for problem in self.hangs),
        ]
