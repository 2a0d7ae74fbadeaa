"""A JSON or YAML file as dicts, lists, booleans and text.

Numbers and dates stay as they were written, since all that we do with them is put them in a URL.
"""

import json
from collections.abc import Iterator
from typing import Any

import yaml

from ...core.errors import ConfigError
from ...core.files import MIB, StrPath, read_text
from ...core.validate import check_depth

MAX_BYTES = 32 * MIB
MAX_DEPTH = 200
MAX_MERGED_KEYS = 1_000_000

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


def load_document(path: StrPath) -> object:
    text = read_text(path, limit=MAX_BYTES)
    try:
        if text.lstrip().startswith("{"):
            data = json.loads(text, parse_int=str, parse_float=str)
            check_depth(data, str(path), MAX_DEPTH)
            return data
        return _Yaml(text, path).first_document()
    except json.JSONDecodeError as error:
        raise ConfigError(f"{path}: line {error.lineno}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise ConfigError(f"{path}: nested more than {MAX_DEPTH} levels deep") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tabs = " Indent with spaces, not tabs." * ("\t" in "".join(text.split("\n")[line:][:1]))
        raise ConfigError(
            f"{path}: line {line + 1}: not valid YAML: {error.problem}.{tabs}"
        ) from None
    except yaml.YAMLError as error:
        raise ConfigError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None


class _Yaml:
    """Builds from the parser's events: PyYAML's own loaders bound neither depth nor merging."""

    def __init__(self, text: str, path: StrPath) -> None:
        self._events: Iterator[Any] = yaml.parse(
            text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        )
        self._path = path
        self._anchors: dict[str | None, object] = {}
        self._merged = 0

    def first_document(self) -> object:
        values = (self._value(e, 0) for e in self._events if isinstance(e, yaml.NodeEvent))
        return next(filter(None, values), None)

    def _value(self, event: Any, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._anchors.get(event.anchor)
        if depth > MAX_DEPTH:
            raise RecursionError
        if isinstance(event, yaml.ScalarEvent):
            value: object = (
                event.value if event.style else _WORDS.get(event.value.lower(), event.value)
            )
        else:
            items = []
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                items.append(self._value(inner, depth + 1))
            value = items if isinstance(event, yaml.SequenceStartEvent) else self._mapping(items)
        self._anchors[event.anchor] = value
        return value

    def _mapping(self, items: list[object]) -> dict[str, object]:
        pairs = zip(items[::2], items[1::2], strict=True)
        own = {key: value for key, value in pairs if isinstance(key, str)}
        bases = own.pop("<<", [])
        for base in bases if isinstance(bases, list) else [bases]:
            inherited = base if isinstance(base, dict) else {}
            self._merged += 1 + len(inherited)
            if self._merged > MAX_MERGED_KEYS:
                raise ConfigError(f"{self._path}: merges more than {MAX_MERGED_KEYS:,} keys")
            for key, value in inherited.items():
                own.setdefault(key, value)
        return own
