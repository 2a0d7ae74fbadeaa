"""Values worth trying, taken from the code of both versions and from what it compares."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress

from ..values.standard import number_in
from ..values.terms import DATE, DATETIME, TIMEDELTA, Term, is_call, packed, tag_of

_MOST = 3000
_PATTERN = re.compile(r"\\[dwsbDWS.]|\[[^\]]+\][*+{?$]|\(\?|^\^|[^\\]\$$|\.[*+]|\(.+\|.+\)")
_NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,18})?")


class Hints:
    """Each list is drawn from uniformly, so what matters more is in it more than once."""

    def __init__(self) -> None:
        self.integers: list[int] = []
        self.reals: list[float] = []
        self.texts: list[str] = []
        self.patterns: list[str] = []
        self.sizes: list[int] = []
        self.others: dict[str, list[Term]] = {}
        self._seen: set[bytes] = set()

    @classmethod
    def of(cls, old: Iterable[Term], new: Iterable[Term]) -> "Hints":
        """A constant that only one version has is where they most likely differ."""
        hints = cls()
        sides = [{packed(term): term for term in side} for side in (old, new)]
        shared = sides[0].keys() & sides[1].keys()
        changed = sum(map(len, sides)) - 2 * len(shared)
        stress = max(2, min(len(shared) // (2 * changed or 1), 50))
        for side in sides:
            for key, term in side.items():
                if key not in shared:
                    hints.add(term, stress)
        for place, term in enumerate(sides[0].values()):
            hints.add(term, 3 if place < 30 < len(shared) else 1)
        return hints

    def add(self, term: Term, weight: int = 1) -> None:
        if len(self._seen) >= _MOST or (key := packed(term)) in self._seen:
            return
        self._seen.add(key)
        if type(term) is bytes:
            term = term.decode("latin-1")
        if type(term) is str:
            self._text(term, weight)
        elif (number := number_in(term)) is not None:
            with suppress(ArithmeticError, TypeError, ValueError):
                self._number(number, weight)
        elif is_call(term, "re:compile"):
            pattern = term[2][0]
            text = pattern if type(pattern) is str else pattern.decode("latin-1")
            self.patterns += [f"(?x){text}" if term[2][1] & re.VERBOSE else text] * weight
        elif tag_of(term) == "call":
            self.others.setdefault(term[1], []).extend([term] * weight)
            if term[1] in (DATE, DATETIME):
                self.add(term[2][0])
            elif term[1] == TIMEDELTA:
                for amount in (term[2][0], term[2][0] * 86400 + term[2][1]):
                    self.add(amount)

    def _number(self, number: float, weight: int) -> None:
        if math.isfinite(number) and abs(number) < 1e40:
            self.reals += [float(number)] * weight
            self.integers += [int(number)] * weight
            if number == int(number) and 2 < number <= 5000:
                self.sizes += [int(number)] * weight

    def _text(self, text: str, weight: int) -> None:
        if not 0 < len(text) <= 2000 or re.search("[\ud800-\udfff]", text):
            return
        if _PATTERN.search(text):
            self.patterns += [text] * weight
        if _NUMBER.fullmatch(text):
            self._number(float(text) if "." in text else int(text), weight)
        # A sentence is usually a message, which no input needs to match.
        sentence = len(text) > 12 and text.count(" ") > 1
        if len(text) <= 80:
            self.texts += [text] * (1 if sentence else 2 * weight)
        if not sentence and 1 < len(words := re.findall(r"\w+", text)) <= 8:
            self.texts += words
