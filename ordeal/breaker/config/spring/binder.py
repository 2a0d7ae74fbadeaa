"""Reading typed values for one breaker. A bad one is noted and passed over, so all are found."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from ....core.errors import ConfigError
from ....core.validate import convert
from ..values import MAX_SECONDS, Count, CountOrZero, Jitter, Multiplier, Percent
from .durations import parse_duration
from .guesses import Guesses, Question
from .keys import LISTS, Module
from .options import Options
from .properties import Property, relaxed
from .sections import Level, Sections

T = TypeVar("T")

# A level's keys, under their documented names.
Keys = dict[str, list[Property]]

_NUMBER = re.compile(r"[-+]?(\d{1,19}(\.\d*)?|\.\d+)[fd]?", re.ASCII | re.IGNORECASE)
_FLAGS = dict.fromkeys(("true", "on", "yes", "1"), True) | dict.fromkeys(
    ("false", "off", "no", "0"), False
)


def _number(kind: Any, expected: str, text: str) -> Any:
    value = float(text.rstrip("fdFD")) if _NUMBER.fullmatch(text) else float("nan")
    try:
        return convert(int(value) if value.is_integer() else value, kind)
    except ConfigError:  # Its message has the value, which may have come from the environment.
        raise ConfigError(f"expected {expected}.") from None


whole = partial(_number, Count, "a whole number, 1 or more")
whole_or_zero = partial(_number, CountOrZero, "a whole number")
integer = partial(_number, int, "a whole number")
percent = partial(_number, Percent, "a percentage from 1 to 100, such as 50 for one half")
multiplier = partial(_number, Multiplier, "a number above 0")
jitter = partial(_number, Jitter, "a number from 0 up to, but not at, 1")


def duration(text: str) -> float:
    return min(parse_duration(text), MAX_SECONDS)


def period(text: str) -> float:
    if seconds := duration(text):
        return seconds
    raise ConfigError("expected 1ms or more.")


def flag(text: str) -> bool:
    if text.lower() in _FLAGS:
        return _FLAGS[text.lower()]
    raise ConfigError("expected true or false.")


def one_of(**choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        for name, ours in choices.items():
            if relaxed(name) == relaxed(text):
                return ours
        raise ConfigError(f"expected {' or '.join(choices)}.")

    return read


@dataclass
class Binder:
    sections: Sections
    options: Options
    guesses: Guesses
    name: str
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    needs_time_limiter: bool = False

    def levels(self, module: Module, name: str) -> list[Keys]:
        """Return the keys of an instance and of its bases, the furthest base first."""
        return [
            self._keys(module, each) for each in self.sections.chain(module, name, self.problems)
        ]

    def _keys(self, module: Module, level: Level) -> Keys:
        keys = {module.keys[name]: each for name, each in level.keys.items() if name in module.keys}
        for name, sources in level.keys.items():
            if name not in module.keys and self._as_meant(module, name, sources[0]):
                keys = dict.fromkeys(module.meant(name), sources) | keys
        # Spring leaves a key with no value unset, except that it makes a list empty.
        keys = {name: each for name, each in keys.items() if each[0].text or name in LISTS}
        for name, sources in keys.items():
            if sources[0].line is None:
                self.notes.append(f"{name} comes from {sources[0].place}.")
        return keys

    def _as_meant(self, module: Module, name: str, source: Property) -> bool:
        """Spring passes over an unknown key. But a version may know it, or it may be mended."""
        meant = module.meant(name)
        text = f"{source.place} is not a known key, and Spring ignores it."
        if name in (relaxed(old) for old, _ in module.renamed):
            text = f"{source.place} is read only by old versions. It is now {' and '.join(meant)}."
        elif meant:
            text += f" Did you mean {meant[0]!r}?"
        self.warnings.append(text)
        if not meant or meant[0] not in module.read.split():
            return False
        question = Question(
            source.key[min(4, len(source.key) - 1)], f"{text} Rename it or remove it."
        )
        return self.guesses.pick(source, (False, True), question)

    def read(self, source: Property, parse: Callable[[str], T]) -> T | None:
        try:
            text = self.sections.resolver(source)
        except ConfigError as error:
            self.problems.append(str(error))
            return None
        try:
            return parse(text)
        except ConfigError as error:
            self.problems.append(str(source.refusal(str(error))))
            return None

    def value(self, levels: Sequence[Keys], key: str, parse: Callable[[str], T]) -> T | None:
        """Return what the nearest level says."""
        source = next((level[key][0] for level in reversed(levels) if key in level), None)
        if source is None:
            return None
        if len(source.key) > 5:
            self.problems.append(str(source.refusal(f"{key} takes a single value.")))
            return None
        if parse is period and re.fullmatch(r"[1-9]\d?", source.text):
            self.warnings.append(f"{source.place} has no unit, so it is in milliseconds.")
        return self.read(source, parse)

    def values(
        self, levels: Sequence[Keys], **wanted: tuple[str, Callable[[str], Any]]
    ) -> dict[str, Any]:
        """Return those of our settings that some level gives."""
        found = {ours: self.value(levels, *theirs) for ours, theirs in wanted.items()}
        return {ours: value for ours, value in found.items() if value is not None}

    def names(self, levels: Iterable[Keys], key: str) -> list[tuple[str, Property]]:
        """Return the nearest level's list of classes."""
        sources = next((level[key] for level in reversed([*levels]) if key in level), [])
        texts = ((self.read(source, str) or "", source) for source in sources)
        return [
            (name.strip(), each) for text, each in texts for name in text.split(",") if name.strip()
        ]
