"""Spring YAML as flat properties. Nothing is constructed from the file, so no tag can run code."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml
from yaml.constructor import SafeConstructor

from ...core.errors import ConfigError
from ...core.files import MIB, read_text
from ...core.validate import MAX_DEPTH
from .. import values

MAX_BYTES = 1 * MIB
MAX_PROPERTIES = 200_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
# Maven fills in @name@ during the build. Until then it is not even valid YAML.
_MAVEN = re.compile(r"(?<=[:-] )( *)@(?=[\w.-]+@)")
_PART = re.compile(r"\[([^\[\]]*)\]|([^.\[\]]+)")
_PLACEHOLDER = re.compile(r"\$\{([^${}:]*)(?::([^${}]*))?\}")
_LONGEST_VALUE = 10_000

Key = tuple[str, ...]


def relaxed(name: str) -> str:
    """Spring takes camelCase, kebab-case and snake_case for the same name."""
    return name.lower().replace("-", "").replace("_", "")


@dataclass(frozen=True, slots=True)
class Property:
    key: Key
    text: str
    file: Path
    line: int

    @property
    def place(self) -> str:
        name = "".join(f"[{part}]" if part.isdigit() else f".{part}" for part in self.key)
        return f"{self.file}: line {self.line}: {name.lstrip('.')[:300]}"

    def refusal(self, problem: str) -> ConfigError:
        return values.refusal(self.place, self.text, problem)

    def under(self, *prefix: str) -> bool:
        return tuple(map(relaxed, self.key[: len(prefix)])) == prefix


def read_documents(path: Path) -> list[list[Property]]:
    """Return the properties of each document in a file."""
    text = _MAVEN.sub(r"\1_@", read_text(path, limit=MAX_BYTES))
    try:
        depth = 0
        for event in yaml.parse(text, _LOADER):  # Composing recurses, so measure first.
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise ConfigError(f"{path}: nested more than {MAX_DEPTH} levels deep")
        flattener = _Flattener(path)
        return [list(flattener.walk(root, (), 0)) for root in yaml.compose_all(text, _LOADER)]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tab = "\t" in "".join(text.split("\n")[line : line + 1])
        hint = " YAML must be indented with spaces, not tabs." if tab else ""
        raise ConfigError(
            f"{path}: line {line + 1}: not valid YAML: {error.problem}.{hint}"
        ) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise ConfigError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None


class _Flattener:
    """Counts its steps, since aliases let a small file stand for an enormous one."""

    def __init__(self, path: Path) -> None:
        self._path, self._steps = path, 0

    def _step(self, depth: int, cost: int = 1) -> None:
        self._steps += cost
        if self._steps > MAX_PROPERTIES:
            raise ConfigError(f"{self._path}: expands to over {MAX_PROPERTIES:,} properties")
        if depth > MAX_DEPTH:
            raise ConfigError(f"{self._path}: nested more than {MAX_DEPTH} levels deep")

    def walk(self, node: yaml.Node, key: Key, depth: int) -> Iterator[Property]:
        self._step(max(depth, len(key)))
        if isinstance(node, yaml.ScalarNode) or not node.value:
            yield Property(key, _scalar(node), self._path, node.start_mark.line + 1)
        elif isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                yield from self.walk(item, (*key, str(index)), depth + 1)
        else:
            for name, value in self._entries(node, depth).items():
                self._step(depth, len(name) // 20)
                parts = (bracketed or plain for bracketed, plain in _PART.findall(name))
                yield from self.walk(value, (*key, *parts), depth + 1)

    def _entries(self, node: yaml.Node, depth: int) -> dict[str, yaml.Node]:
        """Return a mapping's entries, with those that `<<` merges into it."""
        own: dict[str, yaml.Node] = {}
        merged: dict[str, yaml.Node] = {}
        for name, value in node.value:
            self._step(depth)
            place = f"{self._path}: line {name.start_mark.line + 1}"
            if name.tag == f"{_TAG}merge":
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(base, yaml.MappingNode):
                        raise ConfigError(f"{place}: << can merge only a mapping.")
                    self._step(depth)
                    for inherited, content in self._entries(base, depth + 1).items():
                        merged.setdefault(inherited, content)
            elif not isinstance(name, yaml.ScalarNode):
                raise ConfigError(f"{place}: a key must be plain text. Is this a template?")
            elif name.value in own:
                raise ConfigError(
                    f"{place}: {name.value[:100]} is given twice; Spring refuses that."
                )
            else:
                own[name.value] = value
        return merged | own


def _scalar(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode) or node.tag == f"{_TAG}null":
        return ""
    if node.tag == f"{_TAG}int" and re.fullmatch(r"[1-9][\d_]{0,30}|0[0-7]{1,20}", node.value):
        return str(SafeConstructor().construct_yaml_int(node))  # As in Spring, 010 is 8.
    return str(node.value)


class Resolver:
    """Fills in `${NAME:default}` from the environment, then the file, then the default."""

    def __init__(self, properties: list[Property]) -> None:
        self._known = {relaxed(".".join(each.key)[:300]): each.text for each in properties}

    def __call__(self, source: Property) -> str:
        def fill(match: re.Match[str]) -> str:
            name, default = match.groups()
            variable = name.upper().replace(".", "_").replace("-", "")
            in_file = self._known.get(relaxed(name), default)
            value = os.environ.get(name, os.environ.get(variable, in_file))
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
