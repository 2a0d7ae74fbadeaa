"""What a search found."""

import json
from dataclasses import dataclass

from ...report.document import Block, Document, Items, Table, Text
from ...report.words import count
from ..config.breaker import BreakerConfig
from ..config.outage import Outage
from ..config.values import Error, show
from ..gate import wording
from ..gate.limits import TONES, Limits, Status, as_tolerated
from ..gate.result import Judged
from ..simulate.blips import Blip
from ..simulate.fates import fate
from ..simulate.run import Run

Value = float | int | bool | str | tuple[Error, ...] | None


@dataclass(frozen=True, slots=True)
class SettingChange:
    name: str
    old: Value
    new: Value

    def __str__(self) -> str:
        return f"{self.name} = {_spelt(self.new)} (now {_spelt(self.old)})"


def _spelt(value: Value) -> str:
    if value is None:
        return "unset"
    return f"{value:g}" if isinstance(value, float) else json.dumps(value)


def _plain(changes: tuple[SettingChange, ...]) -> dict[str, object]:
    return {c.name: list(c.new) if isinstance(c.new, tuple) else c.new for c in changes}


@dataclass(frozen=True, slots=True)
class Fix:
    """Settings that protect against every incident under both tie rules, and are tolerant.

    Attributes:
        margin: The least time to spare on any limit, in seconds.
        passes_drills: The gate, as it is, would let these settings ship.
        blip: The smallest one that opens a breaker with these settings.
    """

    config: BreakerConfig
    changes: tuple[SettingChange, ...]
    margin: float
    passes_drills: bool
    blip: Blip | None = None


@dataclass(frozen=True, slots=True)
class MissingDrill:
    """Something to add to the gate.

    Attributes:
        drill: The outage to drill. None: it is the assertion of recovery that is missing.
        escape: Changes that the gate passes although they leave production unprotected. With
            none, that is true of the settings as they are.
    """

    drill: Outage | None
    escape: tuple[SettingChange, ...]


@dataclass(frozen=True, repr=False)
class Search(Judged):
    """Green if the settings need no change and the gate lacks nothing.

    Attributes:
        incidents: How the present settings fare.
        fixes: The smallest first; then up to two that change as many settings, but other ones.
        tried: Settings simulated. Many more are ruled out without a run.
        exhausted: The search was not cut short by `max_settings`.
        tolerated: How the present settings fare in what they must tolerate.
        too_touchy: Settings that trip in time, but also when they must not.
    """

    limits: Limits
    incidents: tuple[Run, ...]
    fixes: tuple[Fix, ...]
    missing_drills: tuple[MissingDrill, ...]
    tried: int
    exhausted: bool
    tolerated: tuple[Run, ...] = ()
    too_touchy: int = 0

    @property
    def best(self) -> Fix | None:
        """The smallest fix. Its `changes` are empty if the present settings will do."""
        return self.fixes[0] if self.fixes else None

    @property
    def status(self) -> Status:
        if self.best:
            return "failed" if self.best.changes or self.missing_drills else "passed"
        results = *map(self.limits.as_incident, self.incidents), *map(as_tolerated, self.tolerated)
        return "inconclusive" if "unknown" in results or not self.exhausted else "failed"

    @property
    def headline(self) -> str:
        goal = "every incident under both tie rules"
        calm = "closed through all that must be tolerated"
        if self.best and self.best.changes:
            keeps = f", and keeps the breaker {calm}" if self.tolerated else ""
            changes = count(len(self.best.changes), "setting")
            return f"Changing {changes} protects against {goal}{keeps}."
        if self.best:
            keeps = f", and keep the breaker {calm}" if self.tolerated else ""
            gaps = ", but the gate has gaps" if self.missing_drills else ""
            return f"The present settings protect against {goal}{keeps}{gaps}."
        if not self.exhausted:
            return f"No fix was found in {count(self.tried, 'setting')}, the limit of the search."
        if self.too_touchy:
            return (
                f"No setting searched can do both: protect against every incident, and stay {calm}."
            )
        return f"None of the settings searched protects against {goal}."

    def blocks(self) -> tuple[Block, ...]:
        blocks: list[Block] = []
        if self.best and self.best.changes:
            rows = []
            for number, fix in enumerate(self.fixes, 1):
                label = f"Fix {number}"
                spare = show(fix.margin) + ("" if fix.passes_drills else "; fails the gate's drill")
                for change in fix.changes:
                    rows.append((label, change.name, _spelt(change.new), _spelt(change.old), spare))
                    label = spare = ""
            blocks.append(Table(("", "Setting", "Set to", "Now", "Time to spare"), tuple(rows)))
        advice = [
            *(self._costs() if self.best else self._obstacles()),
            *map(self._add, self.missing_drills),
        ]
        return (*blocks, *([Items(tuple(map(Text, advice)))] if advice else []))

    def _costs(self) -> list[str]:
        return [
            f"With fix {number}, a blip of {fix.blip} opens the breaker."
            for number, fix in enumerate(self.fixes, 1)
            if fix.changes and fix.blip and fix.blip.calls
        ]

    def _obstacles(self) -> list[str]:
        undecided = [run for run in self.tolerated if as_tolerated(run) == "unknown"]
        found = [wording.tolerance(run).text for run in undecided]
        if self.too_touchy and not undecided:
            blips = " or ".join(run.outage.describe(run.traffic) for run in self.tolerated)
            found.append(
                f"Of those that trip in time, {self.too_touchy:,} also open on {blips}. "
                "Allow a later trip, or tolerate less."
            )
        for run in self.incidents:
            name = run.outage.name(run.traffic)
            outcome, latency, _ = fate(run.config, run.traffic, run.outage)
            takes = latency / 1000
            if self.limits.as_incident(run) == "unknown":
                found.append(f"The traffic does not cover the limits for {name}. Raise duration.")
            elif outcome == "success" and run.config.failures_needed:
                found.append(
                    f"A breaker that counts failures cannot see {name}. Lower the client's timeout "
                    f"below {show(takes)}."
                )
            elif takes * 2 >= self.limits.trip_within:
                found.append(
                    f"With {name}, a bad call is seen only after {show(takes)} of the "
                    f"{show(self.limits.trip_within)} allowed. Lower the client's timeout."
                )
        return found

    def _add(self, missing: MissingDrill) -> str:
        what = 'Assert recovery, with assertions = "trips_and_recovers"'
        if missing.drill:
            what = f"Add a drill of {missing.drill.describe(self.incidents[0].traffic)}"
        passes = "passes the present settings"
        if missing.escape:
            passes = f"would pass {' with '.join(map(str, missing.escape))}"
        return f"{what}. Without it the gate {passes}, and production is not protected."

    def document(self) -> Document:
        return Document("Circuit breaker search", self.headline, TONES[self.status], self.blocks())

    def rows(self) -> list[dict[str, object]]:
        """Return a row for each change in each fix."""
        return [
            {"fix": number, "setting": c.name, "old": c.old, "new": c.new, "margin": fix.margin}
            for number, fix in enumerate(self.fixes, 1)
            for c in fix.changes
        ]

    def to_dict(self) -> dict[str, object]:
        return {
            "status": self.status,
            "fixes": [
                {"changes": _plain(f.changes), "margin": f.margin, "passes_drills": f.passes_drills}
                for f in self.fixes
            ],
            "missing_drills": [
                {"drill": each.drill and each.drill.to_dict(), "escape": _plain(each.escape)}
                for each in self.missing_drills
            ],
            "tried": self.tried,
            "exhausted": self.exhausted,
            "too_touchy": self.too_touchy,
        }
