"""What the change is about, read from its source: the words, values and functions to aim at."""

import ast
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ..inputs.hints import Hints
from ..values.terms import Term
from .brief import Brief, Place
from .runs import Run
from .syntax import FUNCTIONS, IMPORTS, bound_by, functions_in, is_private, parse, read_by

_WORD = re.compile(r"[^\W\d]\w*")
_REACHING_IN = re.compile(
    r"""(?:patch|patch\.object|setattr|delattr)\((?:[\w.]+, )?['"][\w.]+|\._[a-z]\w*\.\w+"""
)
_TYPE_TESTS = frozenset(["isinstance", "None", "type", "hasattr", "TypeError", "AttributeError"])
_MOST_FUNCTIONS = 300


class Focus:
    """Reads the changed files of both sides.

    Attributes:
        watched: For each file, the functions that hold a statement to report on, or may read one.
        edited: The statements that differ, each with the name of what holds it.
        on_import: Those of them that are in no function.
        words: The names and short texts in them. Those that only one side has come more than once.
        nearby: Those in the functions around them.
        checks_types: The change tests for types or None, so it is about values of other types.
    """

    def __init__(self, brief: Brief) -> None:
        self._brief = brief
        self.edited: dict[Place, str] = {}
        self.on_import: set[Place] = set()
        self._at_line: dict[tuple[int, str, int], list[Place]] = {}
        self._functions: dict[str, set[str]] = {}
        self._words: list[Counter[str]] = [Counter(), Counter()]
        self._holders: set[str] = set()
        self._constants: list[list[Term]] = [[], []]
        self.nearby: list[str] = []
        for path in sorted({place[1] for place in brief.changed if place[1].endswith(".py")}):
            self._read(path)
        self.watched = {path: tuple(sorted(names)) for path, names in self._functions.items()}
        old, new = self._words
        self._one_sided = sorted((old - new) + (new - old))
        self.words = [*sorted(old | new), *self._one_sided * 2, *sorted(self._holders) * 2]
        self.checks_types = not _TYPE_TESTS.isdisjoint(new - old)
        self.hints = Hints.of(*self._constants)
        named = {part for name in brief.names for part in name.split(".")[1:]}
        self.names = frozenset(named | self._holders)
        self._private = {w for w in (*old, *new, *self.names) if is_private(w)} - {
            Path(path).stem for path in self.watched
        }
        self._private |= self._unexported()

    def _read(self, path: str) -> None:
        texts = [_text(os.path.join(folder, path)) for folder in self._brief.folders]
        lines = [[line.strip() for line in text.split(b"\n")] for text in texts]
        differing: list[set[int]] = [set(), set()]
        for kind, a, b, c, d in SequenceMatcher(None, lines[0], lines[1]).get_opcodes():
            if kind != "equal":
                differing[0].update(range(a + 1, b + 1))
                differing[1].update(range(c + 1, d + 1))
        trees = [parse(text) or ast.Module([], []) for text in texts]
        self._functions[path] = set()
        imports = [
            {n for s in tree.body if isinstance(s, IMPORTS) for n in bound_by(s)} for tree in trees
        ]
        for side in (0, 1):
            self._words[side].update(imports[side] - imports[1 - side])
        holders: set[str] = set()
        for side, tree in enumerate(trees):
            holders |= self._place_statements(side, path, tree, differing[side])
        for side, tree in enumerate(trees):
            around = [node for name, node in functions_in(tree) if name in holders]
            used = read_by(*around) | {w for n in around for w in _words(ast.walk(n))}
            around += [s for s in _assignments(tree) if not used.isdisjoint(bound_by(s))]
            parts = [part for node in around for part in ast.walk(node)]
            self.nearby += _words(parts)
            self._constants[side] += _constants(parts)

    def _place_statements(self, side: int, path: str, tree: Any, differing: set[int]) -> set[str]:
        """Return the functions that hold an edit."""
        functions, holders = list(functions_in(tree)), set()
        by_line: dict[int, list[Any]] = {}
        for node in ast.walk(tree):
            by_line.setdefault(getattr(node, "lineno", 0), []).append(node)
        module = self._module(path)
        for place, last in self._brief.changed.items():
            if place[:2] != (side, path):
                continue
            lines = range(place[2], max(last, place[2]) + 1)
            around = [(n, f) for n, f in functions if _start(f) <= place[2] <= f.end_lineno]
            self._functions[path].update(name for name, _ in around)
            for line in lines:
                self._at_line.setdefault((side, path, line), []).append(place)
            if differing.isdisjoint(lines) and self._is_only_a_reader(module, around):
                continue
            parts = [node for line in lines for node in by_line.get(line, ())]
            self._words[side].update(_words(parts))
            self._constants[side] += _constants(parts)
            name = around[0][0] if around else _class_at(tree, place[2])
            self.edited[place] = f"{module}.{name}".rstrip(".")
            self._holders.update(filter(None, name.split(".")))
            if around:
                holders.add(name)
            else:
                self.on_import.add(place)
                bound = {
                    word for node in parts if isinstance(node, ast.stmt) for word in bound_by(node)
                }
                readers = [
                    n
                    for n, f in functions
                    if (name and n.startswith(f"{name}."))
                    or not bound.isdisjoint(_words(ast.walk(f)))
                ]
                self._functions[path].update(readers[:_MOST_FUNCTIONS])
        return holders

    def _is_only_a_reader(self, module: str, around: list[tuple[str, Any]]) -> bool:
        """A statement that was only moved or indented has lines that look unchanged."""
        return not any(f"{module}.{name}" in self._brief.names for name, _ in around)

    def _module(self, path: str) -> str:
        roots = [f"{root}/" for root in self._brief.roots if path.startswith(f"{root}/")]
        name = path.removeprefix(max(roots, key=len, default="")).removesuffix(".py")
        return name.removesuffix("/__init__").replace("/", ".")

    def _unexported(self) -> set[str]:
        """The changed names of private modules that no public module imports."""
        hidden = {
            name.removeprefix(f"{module}.").partition(".")[0]
            for place, name in self.edited.items()
            if any(map(is_private, (module := self._module(place[1])).split(".")))
            and name != module
        }
        packages = {Path(self._brief.folders[0], path).parent for path in self.watched}
        for package in packages if hidden else ():
            for file in (*package.glob("*.py"), package.parent / "__init__.py"):
                if not is_private(file.stem):
                    text = _text(str(file)).decode(errors="replace")
                    hidden -= hidden if "import *" in text else set(_WORD.findall(text))
        return hidden

    def private_words(self, source: str) -> set[str]:
        """The names that a test relies on, and that the change is free to rename or rework.

        Those are the private ones, and any that it replaces by a mock or finds in a private module.
        """
        inside = " ".join(" ".join(_WORD.findall(m)[-2:]) for m in _REACHING_IN.findall(source))
        found = self._private.intersection(_WORD.findall(source))
        return found | set(_WORD.findall(inside)).intersection(self._one_sided) - {"self", "None"}

    def places(self, *runs: Run) -> frozenset[Place]:
        """The statements to report on that ran, given each side's run."""
        return frozenset(
            place
            for side, run in enumerate(runs)
            for path, line in run.lines
            for place in self._at_line.get((side, path, line), ())
        )

    def edits_in(self, places: frozenset[Place]) -> frozenset[Place]:
        """What a difference is put down to: the edits that ran, or else those made on import."""
        return places.intersection(self.edited) or frozenset(self.on_import)

    def edits_run(self, side: int, run: Run) -> int:
        return sum((side, path, line) in self.edited for path, line in run.lines)

    def ranked(self, folder: str, files: Iterable[str]) -> list[str]:
        """Put first the test files that are named after the change, or use its rarer names."""
        stems = {Path(path).stem.strip("_") for path in self.watched}
        stems |= {Path(path).parent.name for path in self.watched}
        wanted = self.names | stems | set(self._one_sided)
        counts = {
            file: Counter(
                w for w in _WORD.findall(_text(f"{folder}/{file}").decode("latin-1")) if w in wanted
            )
            for file in files
        }
        spread = Counter(word for found in counts.values() for word in found)

        def score(file: str) -> float:
            parts = set(re.split(r"[/.]|tests?_|_tests?", file.lower()))
            named = len(parts & {word.lower().strip("_") for word in self.names | stems})
            return 3 * named + sum(
                (3 if word in self.names else 1) * math.log(1 + count) / spread[word]
                for word, count in counts[file].items()
            )

        return sorted(counts, key=score, reverse=True)


def _text(path: str) -> bytes:
    with suppress(OSError):
        return Path(path).read_bytes().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return b""


def _start(definition: Any) -> int:
    return int(min(node.lineno for node in (definition, *definition.decorator_list)))


def _class_at(tree: ast.Module, line: int) -> str:
    classes = (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    return ".".join(c.name for c in classes if _start(c) <= line <= (c.end_lineno or 0))


def _assignments(tree: Any) -> Iterator[ast.stmt]:
    for statement in tree.body:
        if isinstance(statement, ast.ClassDef):
            yield from _assignments(statement)
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            yield statement


def _words(nodes: Iterable[Any]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Constant):
            if node.value is None or (isinstance(node.value, str) and node.value.isidentifier()):
                yield str(node.value)
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.alias)):
            yield node.name
        elif word := next(
            filter(None, (getattr(node, f, None) for f in ("id", "attr", "arg"))), None
        ):
            yield word


def _constants(nodes: Iterable[Any]) -> list[Term]:
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return [value for value in values if type(value) in (str, bytes, int, float)]
