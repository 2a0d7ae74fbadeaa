"""Shapes of text and bytes."""

import re
import string
from collections.abc import Iterable, Iterator
from typing import Any

from ..values.terms import Term
from .hints import Hints
from .numbers import Integer
from .patterns import matching
from .shape import INVALID, Dice, Shape

MAX_LENGTH = 6000

_SPACES = " \t\n\r\x0b\x0c\x1c\x85\xa0\u2003\u2028\u200b\u3000\ufeff"
_DIGITS = "\xb2\xbd\u0663\u0969\u2167\u2460\uff11"
# Letters whose case changes their length or has no inverse, and what normalization changes.
_LETTERS = "\xdf\xe9\xc9\xb5\xaa\u0130\u0131\u017f\u01c5\u03a3\u03c2\u1e9e\u212a\ufb01\uff21\u4e2d"
_ODD = "\x00\x7f\xad\u0301\u2013\u2019\u2212\u20ac\U0001f600"
_EDGES = _SPACES + _DIGITS + _LETTERS + _ODD
_MARKS = " ,.-_/:;=@#%&+*'\"\\()[]{}<>?!|~$^`\n\t"
_ALPHABETS = (
    *(string.ascii_lowercase, string.ascii_uppercase, string.digits, string.digits, "ab", "01"),
    *(string.ascii_letters, string.hexdigits, "aAbB ", "ab01 -_.", string.printable),
)
_WORDS = (
    *("a", "b", "A", "ab", "foo", "Bar", "fooBar", "HTTPServer", "x1", "0", "1", "it's", "the"),
    *("hello world", "a b", "a_b", "a-b", "a.b", "a/b", "a,b", "a=1", "a:b", "true", "None"),
    *("1.5", "-1", "+1", "007", "1e3", "1_000", "1,000", "0x1f", "nan", "1.2.3", "1.10", ".5"),
    *("2024-02-29", "12:30", "a@b.co", "http://a.b/c?d=1#e", "a.tar.gz", ".a", "..", "a/../b"),
    *("10.0.0.1", "%s", "%20", "{}", "<a>", "&amp;", '"a"', "\r\n", "e\u0301", "caf\xe9", "  "),
)
# Simplest first. Any other character comes after these, by code point.
_ORDER = string.digits + string.ascii_lowercase + string.ascii_uppercase + _MARKS
_PLACE = {character: place for place, character in enumerate(_ORDER)}
_NUMBER = re.compile(r"[0-9]{1,30}")
_TOKEN = re.compile(r"[^\W_]+|.", re.DOTALL)


def _place(character: str) -> int:
    return _PLACE.get(character, len(_ORDER) + ord(character))


def _character(dice: Dice) -> str:
    roll = dice.random()
    if roll < 0.25 and dice.hints.texts:
        return str(dice.pick(dice.pick(dice.hints.texts)))
    if roll < 0.5:
        return str(dice.pick("abzAZ019"))
    if roll < 0.75 or dice.plain:
        return str(dice.pick(_MARKS[:8] if roll < 0.6 else _MARKS))
    if roll < 0.96:
        return str(dice.pick(_EDGES))
    return chr(
        dice.pick((dice.between(0, 0x2FF), dice.between(0, 0xD7FF), dice.between(0xE000, 0x10FFFF)))
    )


def _cousin(character: str, dice: Dice) -> str:
    """A character that some tests take for the same kind, and others do not."""
    if character.isdigit():
        return str(dice.pick(_DIGITS + "09"))
    if character.isalpha():
        return character.swapcase() if dice.random() < 0.5 else str(dice.pick(_LETTERS + "_0"))
    return str(dice.pick(_SPACES if character.isspace() else _MARKS))


def _piece(dice: Dice) -> str:
    roll, hints = dice.random(), dice.hints
    if roll < 0.4 and hints.texts:
        return str(dice.pick(hints.texts))
    if roll < 0.5:
        return str(Integer().draw(dice))
    if roll < 0.65:
        return str(dice.pick(_WORDS))
    if roll < 0.8:
        return "".join(dice.choices(dice.pick(_ALPHABETS), k=dice.between(1, 5)))
    return _character(dice)


def _draw(dice: Dice) -> str:
    roll, hints = dice.random(), dice.hints
    if roll < 0.05:
        return ""
    if roll < 0.3 and hints.patterns:
        return matching(dice.pick(hints.patterns), dice)
    if roll < 0.5 or (dice.depth and roll < 0.7):
        return _piece(dice)
    if roll < 0.72:
        return "".join([_piece(dice) for _ in range(dice.between(2, 4))])
    if roll < 0.85:  # Fields, with what is most likely a separator between them.
        short = [text for text in hints.texts[:60] if len(text) <= 2]
        separator = dice.pick(short if short and dice.random() < 0.7 else _MARKS[:8])
        numeric = dice.random() < 0.35
        count = dice.between(2, 5)
        fields = [str(abs(Integer().draw(dice))) if numeric else _piece(dice) for _ in range(count)]
        return str(separator.join(fields))
    size = dice.pick(hints.sizes) + dice.pick((0, 0, 1, -1)) if hints.sizes and roll < 0.94 else 0
    if size > 300 and (dice.depth or dice.random() < 0.7):
        size = 0
    return "".join(dice.choices(dice.pick(_ALPHABETS), k=size or dice.between(1, 20)))


def _vary(text: str, dice: Dice) -> str:
    roll = dice.random()
    at = dice.pick((0, len(text), dice.between(0, len(text)), dice.between(0, len(text))))
    inside = min(at, len(text) - 1)
    if roll < 0.15 or not text:
        return _draw(dice)
    if roll < 0.2:
        space = dice.pick("\n\n  \t\r0")
        return dice.pick((text + space, space + text))  # type: ignore[no-any-return]
    if roll < 0.34:
        return text[:at] + _character(dice) + text[at:]
    if roll < 0.48:
        return text[:at] + _piece(dice) + text[at:]
    if roll < 0.58:
        return text[:inside] + _cousin(text[inside], dice) + text[inside + 1 :]
    if roll < 0.64:
        return text[:inside] + _character(dice) + text[inside + 1 :]
    if roll < 0.72:
        return text[:inside] + text[inside + dice.pick((1, 1, 1, 2, 4, 99)) :]
    if roll < 0.77:
        return str(dice.pick((str.upper, str.lower, str.title, str.swapcase))(text))
    if roll < 0.84 and (numbers := list(_NUMBER.finditer(text))):
        found = dice.pick(numbers)
        number = Integer().tweak(int(found[0]), dice)
        digits = str(number).zfill(len(found[0]) if roll < 0.8 else 1)
        return text[: found.start()] + digits + text[found.end() :]
    tokens = _TOKEN.findall(text)
    index = dice.between(0, len(tokens) - 1)
    if roll < 0.92:
        tokens[index] = _piece(dice)
    else:
        tokens[index:index] = tokens[index : index + dice.pick((1, 1, 2, 3, 99))]
    return "".join(tokens)


def deletions(items: Any) -> Iterator[Any]:
    """Yield a sequence with ever shorter runs cut out."""
    size = len(items)
    runs = sorted({size >> k for k in range(size.bit_length())} | {3, 2, 1}, reverse=True)
    for run in runs:
        if run <= size:
            # Of a long one only a few places are tried: its length is then what matters.
            stride = 1 if size <= 24 else run if size <= 64 else max(run, size // 8)
            for start in (*range(size - run, 0, -stride), 0):
                yield items[:start] + items[start + run :]


class Text(Shape):
    """Strings. `alphabet`, if given, is the sequence of code points that they may hold."""

    def __init__(self, low: int = 0, high: int = MAX_LENGTH, alphabet: Any = None) -> None:
        self.low, self.high, self.alphabet = low, max(min(high, MAX_LENGTH), low), alphabet

    def _text(self, term: Term) -> str:
        return str(term)

    def _term(self, text: str) -> Term:
        """Bring text within the bounds and the alphabet."""
        text = text[: self.high].ljust(self.low, "0")
        if (alphabet := self.alphabet) is None:
            return text
        if not len(alphabet):
            return ""
        return "".join(
            c if ord(c) in alphabet else chr(alphabet[ord(c) % len(alphabet)]) for c in text
        )

    def simplest(self) -> Term:
        return self._term("")

    def draw(self, dice: Dice) -> Term:
        text = dice.again(str)
        if text is not None and dice.random() < 0.3:
            text = _vary(text, dice)
        return self._term(dice.remember(_draw(dice) if text is None else text))

    def align(self, term: Term) -> Term:
        return term if type(term) is str and self._term(term) == term else INVALID

    def tweak(self, term: Term, dice: Dice) -> Term:
        return self._term(_vary(self._text(term), dice))

    def near_misses(self, term: Term) -> Iterable[Term]:
        text = self._text(term)
        misses = [text + "\n", f" {text}", f"{text}\xa0", text.swapcase(), text[:-1], text * 2]
        for kind, cousins in (
            ("[0-9]", "\xb2\u0663"),
            ("[a-zA-Z]", "\xdf\u0130_"),
            (r"\s", "\xa0\x1c"),
        ):
            for found in list(re.finditer(kind, text))[-1:]:
                misses += [text[: found.start()] + c + text[found.end() :] for c in cousins]
        return map(self._term, misses)

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        return map(self._term, self._smaller(self._text(term), hints))

    def _smaller(self, text: str, hints: Hints) -> Iterator[str]:
        if not text:
            return
        yield from ("", "0", "1", "a", "A")
        yield from deletions(text)
        yield from (word for word in dict.fromkeys(hints.texts[:100]) if len(word) <= len(text))
        yield from ("0" * len(text), text.lower())
        for filler in "0aA":
            yield "".join(filler if c.isalnum() else c for c in text)
        for found in _NUMBER.finditer(text[:200]):
            for number in list(Integer(0).smaller(int(found[0]), hints))[:60]:
                yield f"{text[: found.start()]}{number}{text[found.end() :]}"
        for character in dict.fromkeys(text):
            pool = "01aA " if character in _PLACE else "01aA " + "".join(sorted(_EDGES))
            for simpler in (c for c in pool if _place(c) < _place(character)):
                yield text.replace(character, simpler)
                if text.count(character) > 1 and len(text) <= 64:
                    places = (i for i, c in enumerate(text) if c == character)
                    yield from (text[:i] + simpler + text[i + 1 :] for i in places)

    def rank(self, term: Term) -> float:
        return sum(map(_place, self._text(term)))

    def measure(self, term: Term) -> int:
        return len(term)

    def moved(self, term: Term, amount: int | float, dice: Dice) -> Term:
        size, text = round(amount), self._text(term)
        if not self.low <= size <= self.high:
            return INVALID
        return self._term(text[:size].ljust(size, text[-1:].strip() or "0"))

    def absorb(self, term: Term, have: Term, want: Term, dice: Dice) -> Iterable[Term]:
        text = self._text(term)
        if type(have) is int and type(want) is int and abs(want) < 10**30 > abs(have):
            number = re.compile(rf"(?<![0-9])0*{have}(?![0-9])")
            for found in list(number.finditer(text))[:4]:
                for near in (want, want + 1, want - 1):
                    yield self._term(f"{text[: found.start()]}{near}{text[found.end() :]}")
            return
        have, want = (t.decode("latin-1") if type(t) is bytes else t for t in (have, want))
        if type(have) is not str or type(want) is not str:
            return
        if not have:
            yield from map(self._term, (want, text + want, want + text))
        for found in list(re.finditer(re.escape(have), text, re.IGNORECASE))[:3] if have else ():
            yield self._term(text[: found.start()] + want + text[found.end() :])

    def extend(self, term: Term, member: Term, dice: Dice) -> Iterable[Term]:
        if type(member) is type(term):
            text, part = self._text(term), self._text(member)
            options = (part + text, text + part, text + part + text, part, f"0{part}0")
            yield from map(self._term, options)


class Bytes(Text):
    """Varied as the Latin-1 text that they spell."""

    def _text(self, term: Term) -> str:
        return str(term.decode("latin-1"))

    def _term(self, text: str) -> Term:
        data = b"".join(c.encode("latin-1" if c <= "\xff" else "utf-8", "replace") for c in text)
        return data[: self.high].ljust(self.low, b"\0")

    def draw(self, dice: Dice) -> Term:
        if dice.random() < 0.6:
            return super().draw(dice)
        codes = [Integer(0, 255).draw(dice) for _ in range(dice.between(1, 9))]
        return self._term("".join(map(chr, codes)))

    def align(self, term: Term) -> Term:
        return term if type(term) is bytes and self.low <= len(term) <= self.high else INVALID

    def absorb(self, term: Term, have: Term, want: Term, dice: Dice) -> Iterable[Term]:
        if type(have) is int is type(want) and 0 <= have < 256 and 0 <= want < 256:
            have, want = chr(have), chr(want)
        return super().absorb(term, have, want, dice)
