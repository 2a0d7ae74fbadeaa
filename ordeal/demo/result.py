"""The demo's outcome, told as the commands that a user would type."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..compose import ExploreResult, ReplayResult
from ..compose.results.story import size, tell
from ..compose.results.timeline import timeline
from ..core.files import MANIFEST, shown_path
from ..guard import Finding, VerifyResult
from ..report.document import Block, Code, Document, Facts, Heading, PageOnly, Text
from ..report.verdict import ExitCode, Verdict
from .folder import BUG, FIX, RACE_FIX


@dataclass(frozen=True, kw_only=True, repr=False)
class DemoResult(Verdict):
    """Each step's own result. A step is None if one before it did not come out as told.

    Attributes:
        config: The name of the file in `folder` that was explored.
        red: The guard's run before the fix, and `green` its run after.
        race: The exploration that forces a race, and `race_fixed` its replay after the fix.
    """

    folder: Path
    config: str
    found: ExploreResult
    finding: Finding | None = None
    red: VerifyResult | None = None
    green: VerifyResult | None = None
    race: ExploreResult | None = None
    race_fixed: ReplayResult | None = None

    @property
    def status(self) -> Literal["passed", "error"]:
        ends = self.green, self.race_fixed
        return "passed" if all(e is not None and e.status == "passed" for e in ends) else "error"

    @property
    def exit_code(self) -> ExitCode:
        return 0 if self.status == "passed" else 2

    def document(self) -> Document:
        if self.status == "passed":
            verdict = (
                "PASSED: found a recovery bug and a race, fixed both, and saw them stay fixed."
            )
            return Document("Demo", verdict, "good", tuple(self._story()))
        steps = self.race_fixed, self.race, self.green, self.red, self.found
        last = next(step for step in steps if step is not None)
        report = last.document()
        blocks = Text(report.verdict, "warn"), *report.blocks
        return Document("Demo", "INCONCLUSIVE: the demo did not come out as told.", "warn", blocks)

    def to_dict(self) -> dict[str, object]:
        found = self.found
        if self.finding:
            found = found.with_finding(self.finding.id, self.finding.path)
        steps = {"explore": found, "red": self.red, "green": self.green, "race": self.race}
        return {
            "status": self.status,
            "folder": shown_path(self.folder),
            **{name: None if step is None else step.to_dict() for name, step in steps.items()},
        }

    def _story(self) -> Iterator[Block]:
        found, finding, red, green = self.found, self.finding, self.red, self.green
        assert finding and found.replay is not None and red is not None and green is not None
        assert self.race is not None and self.race_fixed is not None
        explore = "ordeal explore" + ("" if self.config == "ordeal.toml" else f" -c {self.config}")

        yield Heading(f"1. Find: {explore}")
        yield from _finding(found)
        yield Text(
            f"Shrunk from {size(found.exploration)} to {size(found.trace)}. "
            f"Replay: attempted {found.replay.attempted} / reproduced {found.replay.reproduced}."
        )
        yield Heading(f"2. Save: {explore} --save-artifacts")
        guard = finding.path.relative_to(self.folder).as_posix()
        yield Facts((("Guard", guard), ("Manifest", MANIFEST)))
        yield Heading(f"3. Red: ordeal verify {finding.id} --allow-unsafe-artifacts")
        yield Text(red.document().verdict, "bad")
        yield Heading("4. Fix: the worker confirmed orders before it committed them")
        lines = [f"-{line}" for line in BUG.splitlines()] + [f"+{FIX.rstrip()}"]
        yield Code("\n".join(line.replace(" " * 11, "", 1) for line in lines), "app.py")
        yield Heading("5. Green: ordeal verify --ci")
        yield Text(green.document().verdict, "good")
        yield Heading("6. Race: ordeal explore -c ordeal.race.toml")
        yield from _finding(self.race)
        yield Heading("7. Fix: the API asked if the voucher was used, and only then marked it")
        yield Code("\n".join(f"+{line[3:]}" for line in RACE_FIX.splitlines()), "app.py")
        yield Text(self.race_fixed.document().verdict, "good")
        yield Code(
            f"cd {shlex.quote(shown_path(self.folder))}\nordeal verify --ci",
            "Next: the folder is yours. Undo the first fix, and the guard turns red again",
        )


def _finding(result: ExploreResult) -> Iterator[Block]:
    yield Text(result.document().verdict, "bad")
    yield from (block for block in tell(result.trace) if not isinstance(block, Heading))
    yield PageOnly((timeline(result.trace),))
