"""The programs that are worth varying, and how much each of them is worth."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from .focus import Focus
from .judge import both_ran
from .runs import Program, Reading, Run
from .syntax import marks_in, parse
from .vary import Subject, Varier

Feature = tuple[int, int] | str

_MOST, _FAIR_TRY, _BOUNDARIES_FOR_EACH = 600, 2000, 16
_PATIENCE_FOR_EACH, _LEAST_PATIENCE, _MOST_PATIENCE = 150, 400, 6000


@dataclass(frozen=True)
class Seed:
    """A program, and where it stands.

    Attributes:
        private: It uses a private name that the change is about.
        off_type: It may pass what the code is not meant to take.
        limit: Seconds for a run.
    """

    program: Program
    reading: Reading
    private: bool
    off_type: bool
    limit: float = 5.0


@dataclass
class _Entry:
    seed: Seed
    subject: Subject
    features: frozenset[Feature]
    worth: float
    make: object
    tries: int = 0


class Pool:
    """`patience` caps how many variants in a row may show nothing new."""

    def __init__(self, focus: Focus, varier: Varier, patience: int | None) -> None:
        self._patience = patience or _MOST_PATIENCE
        self._focus, self._varier = focus, varier
        self._entries: list[_Entry] = []
        self._counts: Counter[Feature] = Counter()
        self._paths: Counter[frozenset[Feature]] = Counter()
        self._tried: set[int] = set()
        self._due: list[Seed] = []
        self.noisy: set[str] = set()  # Variables that differ between two runs of one side.
        self.stale = 0  # Tests since one showed something new.
        self._idle = 0  # Variants since one showed something new.

    def __len__(self) -> int:
        return len(self._entries)

    def has_promise(self) -> bool:
        patience = min(max(_LEAST_PATIENCE, _PATIENCE_FOR_EACH * len(self)), self._patience)
        return bool(self._entries) and self._idle < patience

    def was_cut_short(self) -> bool:
        return self.has_promise() and self._idle < _FAIR_TRY

    def add(self, seed: Seed, runs: Sequence[Run], written: bool = False) -> None:
        features = self._features(runs)
        if written:
            self.stale = 0 if any(one not in self._counts for one in features) else self.stale + 1
        self._counts.update(features)
        comparisons = [seen for run in runs for seen in run.comparisons]
        subject = Subject(seed.program.source, runs[0].facts, comparisons)
        self._varier.learn(subject)
        seconds = max(run.seconds for run in runs)
        edits = sum(self._focus.edits_run(side, run) for side, run in enumerate(runs))
        reach = 4 + min(edits, 6) if edits else 2 if any(run.lines for run in runs) else 0.5
        worth = reach / (0.004 + seconds) / (3 if seed.off_type else 1)
        worth *= 5 if self.disturbed(runs) else 1
        if len(self._entries) < _MOST:
            make = seed.program.test.partition("[")[0], marks_in(seed.program.test)
            seed = replace(seed, limit=0.5 + 10 * seconds)
            self._entries.append(_Entry(seed, subject, features, worth, make))
            if written and edits:  # Chance alone may never try where a comparison turns.
                for text in islice(self._varier.at_boundaries(subject), _BOUNDARIES_FOR_EACH):
                    self._due.append(replace(seed, program=seed.program._replace(source=text)))

    def note(self, seed: Seed, runs: Sequence[Run]) -> bool:
        """Count a variant's runs, and return whether they showed something new."""
        if not both_ran(*runs):
            self._idle += 20 if any(run.status == "stuck" for run in runs) else 0
            return False
        features = self._features(runs)
        novel = any(feature not in self._counts for feature in features)
        self._counts.update(features)
        if novel:
            self._idle = 0
            return True
        # A new mix of known branches is a stepping stone too, if a smaller one.
        self._paths[features] += 1
        wanted = 3 if self.disturbed(runs) else 1
        return self._paths[features] <= wanted and len(self) < _MOST // 2 and not seed.off_type

    def variants(self, wanted: int) -> list[Seed]:
        """Prefer what is quick, takes a rare branch, has few like it, and has had few turns."""
        dice, kin = self._varier.dice, Counter(entry.make for entry in self._entries)
        weights = [
            entry.worth
            / kin[entry.make] ** 0.75
            / min((self._counts[feature] for feature in entry.features), default=1000) ** 0.5
            / (20 + entry.tries) ** 0.5
            for entry in self._entries
        ]
        made, self._due = self._due[: wanted // 2], self._due[wanted // 2 :]
        for entry in dice.choices(self._entries, weights, k=wanted - len(made)):
            entry.tries += 1
            self._idle += 1
            if variant := self._variant(entry):
                made.append(variant)
        return sorted(made, key=lambda seed: seed.program.test)

    def _variant(self, entry: _Entry) -> Seed | None:
        varier = self._varier
        for _ in range(5):
            text, off_type = varier.vary(entry.subject), varier.off_type
            if text and varier.dice.random() < 0.25:
                text = varier.vary(Subject(text)) or text
                off_type = off_type or varier.off_type
            if not text or text == entry.subject.text or hash(text) in self._tried:
                continue
            self._tried.add(hash(text))
            if parse(text) and not self._focus.private_words(text):
                program = entry.seed.program._replace(source=text)
                return replace(
                    entry.seed, program=program, off_type=entry.seed.off_type or off_type
                )
        return None

    def _features(self, runs: Sequence[Run]) -> frozenset[Feature]:
        branches = ((side, feature) for side, run in enumerate(runs) for feature in run.features)
        return frozenset([*branches, *self.disturbed(runs)])

    def disturbed(self, runs: Sequence[Run]) -> set[str]:
        """The local variables that differ between runs. Such a program is halfway to a witness."""
        old, new = (run.variables for run in runs)
        return {name for name in old if new.get(name, old[name]) != old[name]} - self.noisy
