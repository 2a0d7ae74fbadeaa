"""Reading YAML as dicts, lists and scalars. Nothing is constructed, so no tag can run code.

Values are built from the parser's events. PyYAML's own loaders bound neither depth nor merging,
and follow YAML 1.1, in which `0x5F`, `no`, `=` and `2024-01-01` are not what Compose means by them.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from .errors import ConfigError
from .files import MIB, StrPath, read_bytes
from .validate import MAX_DEPTH

MAX_BYTES = 32 * MIB
MAX_VALUES = 5_000_000

_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,300}|0o[0-7]{1,300}|0x[0-9a-fA-F]{1,300}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_ENDLESS = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


@dataclass(frozen=True, slots=True)
class Scalar:
    """A value as it was written. It is `plain` unless it is quoted, a block, or tagged as text."""

    text: str
    plain: bool
    line: int


def numbers_as_text(scalar: Scalar) -> object:
    """Booleans and null have their meaning. All else stays as it was written."""
    return _WORDS.get(scalar.text, scalar.text) if scalar.plain else scalar.text


def typed(scalar: Scalar) -> object:
    """YAML 1.2's core schema: null, booleans, integers, floats and text."""
    text = scalar.text
    if scalar.plain and _INTEGER.fullmatch(text):
        return int(text, 0 if text.startswith(("0o", "0x")) else 10)
    if scalar.plain and _FLOAT.fullmatch(text):
        return float(text)
    if scalar.plain and _ENDLESS.fullmatch(text):
        return float(text.replace(".", ""))
    return numbers_as_text(scalar)


def located(scalar: Scalar) -> object:
    """Keep the `Scalar` itself, for a caller that names lines or has its own rules."""
    return scalar


def read_yaml(path: StrPath, *, max_bytes: int = MAX_BYTES, **options: Any) -> list[Any]:
    """Return each document of a file. The options are those of `load_yaml`."""
    return load_yaml(read_bytes(path, limit=max_bytes), str(path), **options)


def load_yaml(
    data: bytes | str,
    source: str,
    *,
    scalars: Callable[[Scalar], object] = typed,
    unique_keys: bool = False,
    max_depth: int = MAX_DEPTH,
    max_values: int = MAX_VALUES,
) -> list[Any]:
    """Return each document. Keys are always text, and `<<` is merged.

    Args:
        data: Text, or bytes in UTF-8, or in UTF-16 with a byte order mark.
        source: Names it in errors.
        scalars: Gives a value its meaning: `typed`, `numbers_as_text` or `located`.
        unique_keys: Refuse a key that is given twice. Otherwise the last one wins.
        max_values: Counted with aliases expanded, as is the depth, so the result is safe to walk.
    """
    try:
        events = yaml.parse(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        builder = _Builder(events, source, scalars, unique_keys, max_depth, max_values)
        return [builder.value(e, 0)[0] for e in events if isinstance(e, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        text = data if isinstance(data, str) else data.decode(errors="replace")
        tab = "\t" in "".join(text.split("\n")[line : line + 1])
        hint = " Indent with spaces, not tabs." if tab else ""
        raise ConfigError(
            f"{source}: line {line + 1}: not valid YAML: {error.problem}.{hint}"
        ) from None
    except yaml.reader.ReaderError as error:
        before = data[: error.position]
        line = before.count("\n") if isinstance(before, str) else before.count(b"\n")
        raise ConfigError(
            f"{source}: line {line + 1}: not valid YAML: {error.reason}. Save the file as UTF-8."
        ) from None
    except UnicodeError:
        raise ConfigError(f"{source}: holds text that is not valid Unicode.") from None


class _Builder:
    def __init__(
        self,
        events: Iterator[Any],
        source: str,
        scalars: Callable[[Scalar], object],
        unique_keys: bool,
        max_depth: int,
        max_values: int,
    ) -> None:
        self._events, self._source, self._scalars = events, source, scalars
        self._unique_keys, self._max_depth, self._max_values = unique_keys, max_depth, max_values
        self._anchors: dict[str, tuple[object, int, int]] = {}  # A value, its height and its size.
        self._texts: dict[str, str] = {}  # Of anchored scalars, which may be used as keys.
        self._values = 0

    def value(self, event: Any, depth: int) -> tuple[object, int]:
        """Return the value that starts with this event, and how many levels it has."""
        before, height = self._values, 0
        value: object
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refusal(event, f"*{event.anchor} names no anchor that ends before it.")
            value, height, size = self._anchors[str(event.anchor)]
            self._count(event, size, depth + height)
            return value, height
        if isinstance(event, yaml.ScalarEvent):
            self._count(event, 1, depth)
            plain = not event.style and event.tag not in ("!", "tag:yaml.org,2002:str")
            value = self._scalars(Scalar(event.value, plain, _line(event)))
            if event.anchor:
                self._texts[event.anchor] = event.value
        else:
            self._count(event, 1, depth + 1)
            build = self._list if isinstance(event, yaml.SequenceStartEvent) else self._mapping
            value, height = build(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, height, self._values - before
        return value, height

    def _list(self, depth: int) -> tuple[object, int]:
        items, height = [], 0
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            item, levels = self.value(event, depth)
            items.append(item)
            height = max(height, levels)
        return items, height + 1

    def _mapping(self, depth: int) -> tuple[object, int]:
        own: dict[str, object] = {}
        merged: dict[str, object] = {}
        height = 0
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if isinstance(event, yaml.ScalarEvent):
                key = event.value
                if event.anchor:
                    self.value(event, depth)
            elif isinstance(event, yaml.AliasEvent) and event.anchor in self._texts:
                key = self._texts[event.anchor]
            else:
                raise self._refusal(event, "a key must be plain text. Is this a template?")
            item, levels = self.value(next(self._events), depth)
            height = max(height, levels)
            if key == "<<" and not getattr(event, "style", None):
                for base in item if isinstance(item, list) else [item]:
                    if not isinstance(base, dict):
                        raise self._refusal(event, "<< can merge only a mapping.")
                    for name, inherited in base.items():
                        merged.setdefault(name, inherited)
            elif self._unique_keys and key in own:
                raise self._refusal(event, f"{key[:100]} is given twice.")
            else:
                own[key] = item
        return merged | own, height + 1

    def _count(self, event: Any, size: int, depth: int) -> None:
        self._values += size
        if self._values > self._max_values:
            raise self._refusal(event, f"expands to more than {self._max_values:,} values.")
        if depth > self._max_depth:
            raise self._refusal(event, f"nested more than {self._max_depth} levels deep.")

    def _refusal(self, event: Any, problem: str) -> ConfigError:
        return ConfigError(f"{self._source}: line {_line(event)}: {problem}")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
