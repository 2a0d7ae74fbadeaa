"""Spring's YAML and .properties files as flat properties, and the placeholders in them."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ....core.errors import ConfigError
from ....core.files import MIB, read_bytes
from ....core.yaml import Scalar, load_yaml, located
from ..values import refusal

MAX_BYTES = 1 * MIB
MAX_PROPERTIES = 200_000

# Maven fills in @name@ during the build. Until then it is not even valid YAML.
_MAVEN = re.compile(rb"(?<=[:-] )( *)@(?=[\w.-]+@)")
_PART = re.compile(r"\[([^\[\]]*)\]|([^.\[\]]+)")
_PAIR = re.compile(r"((?:\\.|[^\\=:\s])*)\s*[=:]?\s*(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_PLACEHOLDER = re.compile(r"\$\{([^${}:]*)(?::([^${}]*))?\}")
_LONGEST_VALUE = 10_000
_LONGEST_KEY = 1_000

Key = tuple[str, ...]


def relaxed(name: str) -> str:
    """Spring takes camelCase, kebab-case and snake_case for the same name."""
    return name.lower().replace("-", "").replace("_", "")


@dataclass(frozen=True, slots=True)
class Property:
    """One value.

    Attributes:
        source: A file, or the name of an environment variable.
        line: None in the environment, whose values are never shown.
    """

    key: Key
    text: str
    source: str
    line: int | None

    @property
    def place(self) -> str:
        if self.line is None:
            return f"the environment variable {self.source}"
        name = "".join(f"[{part}]" if part.isdigit() else f".{part}" for part in self.key)
        return f"{self.source}: line {self.line}: {name.lstrip('.')[:300]}"

    def refusal(self, problem: str) -> ConfigError:
        if self.line is None:
            return ConfigError(f"{self.place}: {problem}")
        return refusal(self.place, self.text, problem)

    def under(self, *prefix: str) -> bool:
        if len(self.key) < len(prefix):
            return False
        return all(relaxed(part) == name for part, name in zip(self.key, prefix, strict=False))


Document = list[Property]


def values_at(document: Document, *key: str) -> list[Property]:
    """Return the value at `key`, or the items of the list there."""
    return [
        each
        for each in document
        if each.under(*key) and all(part.isdigit() for part in each.key[len(key) :])
    ]


def read_documents(path: Path, suffix: str) -> list[Document]:
    """Return the properties of each document in a file."""
    data = read_bytes(path, limit=MAX_BYTES)
    if suffix.lower() == ".properties":
        # Names and numbers are ASCII, so a comment or a message in another encoding does no harm.
        return _from_properties(data.decode("utf-8-sig", errors="replace"), str(path))
    return from_yaml(_MAVEN.sub(rb"\1_@", data), str(path))


def _split(name: str, source: str) -> Key:
    if len(name) > _LONGEST_KEY:
        raise ConfigError(f"{source}: a key is longer than {_LONGEST_KEY:,} characters.")
    return tuple(filter(None, (inside or plain for inside, plain in _PART.findall(name))))


def from_yaml(data: bytes | str, source: str) -> list[Document]:
    budget = 20 * MAX_PROPERTIES

    def flatten(value: object, key: Key, line: int) -> Iterator[Property]:
        nonlocal budget
        budget -= len(key)  # Dots in a key nest it further than YAML can see.
        if budget < 0:
            raise ConfigError(f"{source}: expands to more than {MAX_PROPERTIES:,} properties.")
        if isinstance(value, dict) and value:
            for name, item in value.items():
                yield from flatten(item, (*key, *_split(name, source)), line)
        elif isinstance(value, list) and value:
            for index, item in enumerate(value):
                yield from flatten(item, (*key, str(index)), line)
        elif isinstance(value, Scalar):
            yield Property(key, _text(value), source, value.line)
        else:
            yield Property(key, "", source, line)

    trees = load_yaml(data, source, scalars=located, unique_keys=True, max_values=MAX_PROPERTIES)
    return [list(flatten(tree, (), 1)) for tree in trees]


def _text(scalar: Scalar) -> str:
    """Spring reads YAML 1.1, in which 010 is 8 and 1_000 is a number."""
    if scalar.plain and scalar.text in ("~", "null", "Null", "NULL"):
        return ""
    if scalar.plain and re.fullmatch(r"[1-9][\d_]{0,30}|0[0-7]{1,20}", scalar.text, re.ASCII):
        return str(int(scalar.text.replace("_", ""), 8 if scalar.text[0] == "0" else 10))
    return scalar.text


def _from_properties(text: str, source: str) -> list[Document]:
    if "\0" in text:
        raise ConfigError(f"{source}: not text that Spring can read. Save the file as UTF-8.")
    documents: list[dict[Key, Property]] = [{}]
    lines = enumerate(re.split(r"\r\n|[\r\n]", text), 1)
    for number, line in lines:
        if line.rstrip() in ("#---", "!---"):
            documents.append({})
        parts = [line.lstrip()]
        if not parts[0] or parts[0][0] in "#!":
            continue
        while (len(parts[-1]) - len(parts[-1].rstrip("\\"))) % 2:
            parts[-1] = parts[-1][:-1]
            parts.append(next(lines, (0, ""))[1].lstrip())
        pair = _PAIR.fullmatch("".join(parts))
        assert pair
        key = _split(_unescaped(pair[1]), source)
        documents[-1][key] = Property(key, _unescaped(pair[2]), source, number)
    return [list(document.values()) for document in documents]


def _unescaped(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        if not match[1]:
            return _CONTROLS.get(match[2], match[2])
        return chr(int(match[1], 16)).encode(errors="replace").decode()

    return _ESCAPE.sub(character, text)


class Resolver:
    """Fills in `${NAME:default}` from the environment, then the files, then the default."""

    def __init__(self, documents: Iterable[Document]) -> None:
        everything = (each for document in documents for each in document)
        self._known = {_flat(".".join(each.key)): each.text for each in everything}
        self.variables: set[str] = set()  # Those of the environment that were used.

    def __call__(self, source: Property) -> str:
        def fill(match: re.Match[str]) -> str:
            name, default = match.groups()
            upper = name.upper().replace(".", "_")
            for variable in name, upper.replace("-", ""), upper.replace("-", "_"):
                if variable in os.environ:
                    self.variables.add(variable)
                    return os.environ[variable][: _LONGEST_VALUE + 1]
            value: str | None = self._known.get(_flat(name), default)
            if value is None:
                raise source.refusal(f"{name[:100]} is not set, and has no default.")
            return value[: _LONGEST_VALUE + 1]

        text = source.text
        for _ in range(100):
            if len(text) > _LONGEST_VALUE:
                raise source.refusal(f"longer than {_LONGEST_VALUE:,} characters.")
            text, filled = _PLACEHOLDER.subn(fill, text, count=1)
            if not filled:
                return text.strip()
        raise source.refusal("its placeholders never resolve.")

    def items(self, sources: list[Property]) -> list[tuple[str, Property]]:
        """Read a list, written as YAML or with commas. Each item comes with its source."""
        parts = ((part.strip(), each) for each in sources for part in self(each).split(","))
        return [(part, each) for part, each in parts if part]


def _flat(name: str) -> str:
    return relaxed(name[:300])
