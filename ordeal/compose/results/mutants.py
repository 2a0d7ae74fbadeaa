"""How strong a workload is."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

Outcome = Literal["killed", "survived", "inconclusive"]


@dataclass(frozen=True, slots=True)
class Mutant:
    """One wrong expectation or answer, and whether the workload objected to it.

    Attributes:
        certain: It alters an expectation that had just matched, so it could not survive.
    """

    operation: str
    fault: str
    service: str | None
    change: str
    outcome: Outcome
    advice: str = ""
    certain: bool = False


@dataclass(frozen=True, slots=True)
class Mutations:
    """How strong the workload is. `problem` says why the control was unstable, if it was."""

    mutants: tuple[Mutant, ...]
    problem: str = ""

    @property
    def killed(self) -> int:
        return self._count("killed")

    @property
    def survived(self) -> int:
        return self._count("survived")

    @property
    def inconclusive(self) -> int:
        return self._count("inconclusive")

    @property
    def certain(self) -> int:
        """How many of the `killed` could not have survived, and so say nothing of the workload."""
        return sum(mutant.certain and mutant.outcome == "killed" for mutant in self.mutants)

    @property
    def weak(self) -> tuple[str, ...]:
        """The operations to strengthen."""
        return tuple(dict.fromkeys(m.operation for m in self.mutants if m.outcome == "survived"))

    def _count(self, outcome: Outcome) -> int:
        return Counter(mutant.outcome for mutant in self.mutants)[outcome]

    def __repr__(self) -> str:
        return (
            f"<Mutations killed={self.killed} survived={self.survived} "
            f"inconclusive={self.inconclusive}>"
        )
