"""What has been shown of each changed statement so far, and so how it is marked. It has no I/O."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..evidence.records import Mark
from ..observe.reasons import Reason
from .changes import Change
from .job import Arm, Compared, Imported, Place, option_name

_SHOW = "Call it in a test or a doctest."


class Marked(NamedTuple):
    """`detail` names what witnessed or exercised a change, or says why it is a gap."""

    mark: Mark
    detail: str

    @property
    def is_gap(self) -> bool:
        return self.mark in ("not reached", "not compared")


class Ledger:
    """Args:
    imported: What importing each side did.
    variables: For a changed statement, an environment variable that only its side reads on import.
    """

    def __init__(self, imported: Sequence[Imported], variables: Mapping[Change, str]) -> None:
        self._imported, self._variables = imported, variables
        self.variables = frozenset(variables.values())
        self._exercised: dict[Place, dict[str, None]] = defaultdict(dict)
        self._witnessed: dict[Place, str] = {}
        self.witnesses: list[Compared] = []
        self._accepted: dict[Place, str] = {}
        self._unseen: dict[Place, list[Reason]] = defaultdict(list)
        # How near each change is to a function that ran it freely, and to one that was stopped.
        self._nearest: tuple[dict[Change, int], dict[Change, int]] = {}, {}
        self._searched: set[Change] = set()  # Through their own function, on its declared types.
        self._arms: dict[object, dict[Arm, int]] = {}
        self._all_ways: set[Change] = set()

    def add(self, result: Compared, near: Mapping[Change, int] | None = None) -> None:
        """`near` has how far a compared function is from each change."""
        counts = self._arms.setdefault(result.arms, {})
        for arm, times in result.arms:  # Statements may share a line.
            counts[arm] = max(times, counts.get(arm, 0))
        for place in result.exercised:
            self._exercised[place][result.name] = None
        for place in result.accepted:
            self._accepted.setdefault(place, result.name)
        if result.witnessed or result.accepted:
            self.witnesses.append(result)
            fresh = [one for one in reversed(self.witnesses) if not self.echoed(one)]
            self._witnessed = {place: one.name for one in fresh for place in one.witnessed}
        for place, reason in result.unseen:
            self._unseen[place].append(reason)
        stopped = {place for place, reason in result.unseen if reason.code == "refused"}
        for change, far in (near or {}).items():
            places = self.shown_by(change)
            if result.typed and not far and change.place in result.exercised:
                self._searched.add(change)
            if (refused := not stopped.isdisjoint(places)) or change.place in result.exercised:
                nearest = self._nearest[refused]
                nearest[change] = min(far, nearest.get(change, far))

    def echoed(self, result: Compared) -> str:
        """Return whose accepted witness ran all that this one did. Its callers need no review."""
        accepted = (one for one in self.witnesses if result.witnessed <= one.accepted)
        return next((one.name for one in accepted), "") if result.witnessed else ""

    def is_settled_by_import(self, change: Change) -> bool:
        """Whether nothing need be called to judge a change."""
        if change.kind == "unused":
            return self._imported[change.place[0]].dispatched.isdisjoint(change.values)
        if change.kind != "import" or change in self._variables:
            return False
        return self._ran_on_import(change) and self._left_the_same(change)

    def _ran_on_import(self, change: Change) -> bool:
        side, path, first = change.place
        lines = self._imported[side].lines
        return any((path, line) in lines for line in range(first, change.last + 1))

    def _left_the_same(self, change: Change) -> bool:
        old, new = (
            [side.values.get(name, "") for name in change.values] for side in self._imported
        )
        # What a statement does to a module, such as `logging.basicConfig()`, is not seen.
        blind = not all(old) or (change.acts and any(value.startswith("module") for value in old))
        return bool(old) and old == new and not blind

    def shown_by(self, change: Change) -> frozenset[Place]:
        """The statements whose running bears on a change."""
        if self.is_settled_by_import(change):
            return frozenset()
        if change.kind == "call" and not self._ran_on_import(change):
            return change.needs | {change.place}
        return change.needs | change.one_of | {change.place}

    def blamed_at(self, change: Change) -> frozenset[Place]:
        """Those at which a witness is this change's. Far away, `.name` may be another class's."""
        places = self.shown_by(change)
        if change.kind == "import" and change.one_of:
            return frozenset(p for p in places if p in change.one_of or p[1] == change.place[1])
        return places

    def is_witnessed(self, change: Change) -> bool:
        return not self.blamed_at(change).isdisjoint(self._witnessed)

    def times_exercised(self, change: Change) -> int:
        """By how many functions and tests. What is meant to differ needs a witness."""
        return 0 if self._meant_to_differ(change) else self._times_run(change)

    def _times_run(self, change: Change) -> int:
        counts = [len(self._exercised.get(place, ())) for place in change.needs]
        some = (
            [max(len(self._exercised.get(p, ())) for p in change.one_of)] if change.one_of else []
        )
        if change.kind != "call":
            return min([*counts, *some], default=0)
        called = min(counts, default=0) if self._went_every_way(change) else 0
        return max([called, *some]) if self._ran_on_import(change) else called

    def _went_every_way(self, change: Change) -> bool:
        """Whether each new operand has run, and has once settled its `and` or `or`."""
        seen = self._arms.values()
        if change in self._all_ways or (
            all(any(one.get(arm) for one in seen) for arm in change.arms)
            and all(any(one.get(a, 0) > one.get(b, 0) for one in seen) for a, b in change.links)
        ):
            self._all_ways.add(change)
        return change in self._all_ways

    def _meant_to_differ(self, change: Change) -> str:
        """Say what shows that: its form, or another value of a name that some function reads."""
        for name in change.values if change.kind == "import" and change.needs else ():
            old, new = (side.data.get(name) for side in self._imported)
            if old and new and old != new:
                return f"{name.replace(':', '.')} has another value"
        purpose = change.purpose
        return purpose.sign if purpose and not (purpose.adds and change in self._searched) else ""

    def mark(self, change: Change) -> Marked:
        if self.is_settled_by_import(change):
            if change.kind == "unused":
                return Marked("unused", "no code of both revisions refers to it")
            return Marked("exercised", "import, which gave the same value")
        places = sorted(self.shown_by(change))
        if by := _first(sorted(self.blamed_at(change)), self._witnessed):
            return Marked("witnessed", by)
        reasons = [reason for place in places for reason in self._unseen.get(place, ())]
        free, stopped = self._nearest
        if free.get(change, math.inf) < stopped.get(change, 0):  # Far callers do not decide.
            reasons = [reason for reason in reasons if reason.code != "refused"]
        if overriding := [reason for reason in reasons if reason.overrides]:
            return Marked("not compared", overriding[0].words(option_name))
        if by := _first(places, self._accepted):
            return Marked("accepted", by)
        if name := self._variables.get(change):
            return Marked("not compared", Reason("environment", name).words(option_name))
        if change.kind == "import" and not self._ran_on_import(change):
            if change.is_idle and not self._is_loaded(change):
                return Marked("unused", "no code of both revisions refers to it")
            return Marked("not reached", "it does not run on import here.")
        if self._times_run(change) and (sign := self._meant_to_differ(change)):
            told = f"{sign}, and no input showed what that does. {_SHOW}"
            return Marked("not compared", told)
        if self.times_exercised(change):
            return Marked(
                "exercised",
                next(name for place in places for name in self._exercised.get(place, ())),
            )
        if change.is_idle:
            return Marked("unused", "no function reads it")
        return self._gap(change, reasons)

    def _is_loaded(self, change: Change) -> bool:
        side, path, _ = change.place
        return any(file == path for file, _ in self._imported[side].lines)

    def _gap(self, change: Change, reasons: Sequence[Reason]) -> Marked:
        missing = sorted(place for place in change.needs if place not in self._exercised)
        if change.kind in ("import", "file"):
            if not missing and not change.one_of:
                what = "read it" if change.kind == "file" else "depend on it"
                return Marked("not compared", f"no function was seen to {what}.")
            where = f"{missing[0][1]}:{missing[0][2]}, which reads it," if missing else "its class"
            return Marked("not compared", f"{where} was not exercised. {_SHOW}")
        if not missing:
            return Marked("not compared", f"no input took every way through it. {_SHOW}")
        if change.place in self._exercised:
            return Marked(
                "not compared", f"no input took its branch to line {missing[0][2]}. {_SHOW}"
            )
        if reasons:
            return Marked("not compared", reasons[0].words(option_name))
        return Marked("not reached", f"no input reached it. {_SHOW}")


def _first(places: Iterable[Place], names: Mapping[Place, str]) -> str:
    return next((names[place] for place in places if place in names), "")
