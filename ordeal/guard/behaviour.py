"""A divergence's witness as a guard: one call, held to the outcome that the user chose.

The divergence engine is imported on use, so that Compose guards do not wait for it.
"""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from textwrap import dedent
from typing import TYPE_CHECKING, Literal, Self

from ..core.errors import ConfigError
from ..core.files import MIB
from ..report.document import Block, Code, Facts
from .manifest import FOLDERS, Record
from .results import GuardResult, Outcome
from .workspace import inside

if TYPE_CHECKING:
    from ..divergence import DiffResult, RevisionsResult

MAX_WITNESS_BYTES = 16 * MIB

_OUTCOMES: dict[str, Outcome] = {"held": "clean", "broken": "reproduced"}
_LONGEST_CALL = 200


@dataclass(frozen=True)
class BehaviourGuard:
    """A record with the content of its witness's file."""

    record: Record
    content: bytes

    @classmethod
    def of(
        cls,
        result: "DiffResult | RevisionsResult",
        expected: Literal["old", "new"],
        workspace: Path,
    ) -> Self:
        """Make the guard for a witness, or refuse with the remedy."""
        from ..divergence import guard_digest, guards

        guard, *others = guards(result, expected=expected, root=workspace)
        if others:
            raise ConfigError(
                f"{len(others) + 1} functions diverge, and either side may be right for each. "
                "Promote them one by one, from the result's `functions`."
            )
        call = guard.call[:_LONGEST_CALL] + "..." * (len(guard.call) > _LONGEST_CALL)
        record = Record(
            id=guard.id,
            kind="diff",
            promise=f"{call} must behave as the {expected} version did",
            path=f"{FOLDERS['diff']}/{guard.id}.json",
            sha256=guard_digest(guard.data),
            attempted=guard.attempted,
            reproduced=guard.reproduced,
            clean_attempts=1,
            proves=(
                f"Two versions of {guard.target} differed on this call. Green means that the "
                f"current code gives the outcome of the {expected} one."
            ),
            does_not_prove="That this outcome is the right one, or anything about other inputs.",
        )
        made = cls(record, guard.data)
        made.check(workspace)
        return made

    def digest(self) -> str:
        from ..divergence import guard_digest

        return guard_digest(self.content)

    @property
    def required(self) -> int:
        return self.record.clean_attempts

    def check(self, workspace: Path) -> None:
        """Refuse a guard that imports from outside the workspace. `digest` validates the rest."""
        for root in json.loads(self.content)["roots"]:
            inside(workspace, root, "The folder that it imports from")

    def covers(self, other: object) -> bool:
        """Whether saving `other`, which has the same id, would add nothing."""
        return isinstance(other, BehaviourGuard) and other.record.sha256 == self.record.sha256

    def plan(self) -> Iterator[Block]:
        """Tell what running it would do, without importing anything of the user's."""
        from ..divergence import read_guard

        guard = read_guard(self.content)
        yield Facts((("Imports and calls", guard.target),))
        yield Code(guard.call)


def check_behaviour(guards: Sequence[BehaviourGuard], workspace: Path) -> Iterator[GuardResult]:
    """Run them all in one child process, on the code that is in the workspace now."""
    from ..divergence import check_guards

    began = time.monotonic()
    calls = [guard.content for guard in guards for _ in range(guard.required)]
    checks = iter(check_guards(calls, workspace))
    seconds = (time.monotonic() - began) / len(guards)
    for guard in guards:
        made = list(islice(checks, guard.required))
        outcomes = [_OUTCOMES.get(check.status, "inconclusive") for check in made]
        worst = min(outcomes, key=("reproduced", "inconclusive", "clean").index)
        reason = "" if worst == "clean" else made[outcomes.index(worst)].message
        if worst == "reproduced":  # Its first line is the call, which the promise has too.
            _, _, sides = reason.partition("\n")
            reason = f"{guard.record.promise}; it did not\n{dedent(sides) or reason}"
        yield GuardResult(
            record=guard.record,
            outcome=worst,
            required=guard.required,
            reason=reason,
            attempted=len(made),
            reproduced=outcomes.count("reproduced"),
            clean=outcomes.count("clean"),
            seconds=seconds,
        )
