"""Circumstances that the search leaves alone, tried on a few inputs once it has found nothing.

A witness is one plain call, so a difference that needs one of these is a reason, not a finding.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import islice

from ..inputs.domain import Domain
from ..observe.observation import Observation, Twist
from ..observe.reasons import Reason
from ..observe.subject import Profile
from ..values.spell import spell
from ..values.terms import OMITTED, Term, bare, keyword
from .explore import Search
from .referee import Referee, Trial
from .replay import wavering
from .tally import Tally

_VALUES = 12  # Environment variables that are set, and values for each.
_OURS = ("HOME", "TMPDIR", "TEMP", "TMP")  # These lead to the private folders.
_ZONE = "EST5EDT,M3.2.0,M11.1.0"


class Twists:
    def __init__(
        self,
        search: Search,
        referee: Referee,
        tally: Tally,
        domain: Domain,
        profiles: Sequence[Profile],
    ) -> None:
        self._search, self._referee, self._tally = search, referee, tally
        self._domain, self._profiles = domain, profiles

    def try_all(self) -> None:
        referee = self._referee
        for words, twist, trial in self._twisted():
            if not trial.mismatch or trial.stuck:
                if (
                    twist.earlier is None
                    and trial.old.aside == trial.new.aside
                    and not trial.skipped
                ):
                    self._tally.add(
                        trial._replace(old=_without_aside(trial.old), new=_without_aside(trial.new))
                    )
                continue
            cases = (case for case in (trial.case, twist.earlier) if case is not None)
            usual = [referee.once(case, referee.full) for case in cases]
            if any(other.mismatch for other in usual):
                continue  # An accepted difference.
            if wavering(referee, trial, referee.twisted(trial.case, referee.full, twist)):
                continue
            path, a, b = trial.mismatch.difference
            detail = (
                f"{words}: then the {trial.mismatch.part}{path} of {self._call(trial.case)} is "
                f"{spell(a, 60)} in the old one, and {spell(b, 60)} in the new"
            )
            for doubted in (trial, *usual):
                self._tally.doubt(doubted, Reason("history", detail))
            return

    def _twisted(self) -> Iterator[tuple[str, Twist, Trial]]:
        """Yield trials in circumstances that the search leaves alone, each with words for them."""
        referee, search = self._referee, self._search
        for earlier, trial in search.sequels():
            yield f"after an earlier call, {self._call(earlier)}", Twist(earlier=earlier), trial
        tries = [
            ("if the caller stops or fails half way", Twist(interrupted=True), case)
            for case in self._tally.resumable
        ]
        texts = (text for text in search.hints.texts if text.isprintable() and len(text) < 30)
        values = dict.fromkeys([*islice(dict.fromkeys(texts), _VALUES), "1", ""])
        variables = {} if "environment" in referee.options.ignore else self._tally.variables()
        for name, reader in islice(variables.items(), _VALUES):
            for case in (reader, *search.representatives()[:3]):
                tries += [
                    (f"with {name}={value!r}", Twist(variable=(name, value)), case)
                    for value in values
                    if name not in _OURS
                ]
        zoned = any(profile.local_time for profile in self._profiles)
        if zoned and "environment" not in referee.options.ignore:  # Most CI machines are on UTC.
            zone = Twist(variable=("TZ", _ZONE))
            cases = (*(sample.case for sample in search.samples), *search.representatives()[:8])
            tries[:0] = [(f"with TZ={_ZONE!r}", zone, case) for case in cases]
        deadline = search.afterthought()
        for turn, (words, twist, case) in enumerate(tries):
            if turn > _VALUES and time.monotonic() > deadline:
                return
            yield words, twist, referee.twisted(case, search.pace.limit, twist)

    def _call(self, case: Term) -> str:
        pairs = zip(self._domain.parameters, map(bare, case[2]), strict=True)
        given = tuple(keyword(p.name, value) for p, value in pairs if value != OMITTED)
        return spell(("call", self._profiles[0].source.name, given), 200)


def _without_aside(seen: Observation) -> Observation:
    return seen._replace(aside=())
