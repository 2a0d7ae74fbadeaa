"""One revision's source, read and not run: who refers to a name, and who calls a function.

Names are matched by their spelling, so this finds too much more often than too little. It orders
the work and says what must be seen to run; it never decides that two things are equal.
"""

import heapq
import re
import sys
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain, count, islice
from os.path import commonpath
from pathlib import Path

from .names import is_prefix, is_special
from .outline import Scope, Statement, outline

Mention = tuple[Scope, Statement]

_FURTHEST = 200  # Callers that are traced from one change.
_GUESSING_BYTES = 350_000  # Of further source that is read only to find callers.
_READS_ANNOTATIONS = re.compile(rb"__annotations__|get_type_hints|get_annotations|signature\(")
# The standard library's own readers of annotations.
_ANNOTATED = frozenset(["dataclass", "NamedTuple", "register", "singledispatch"])
_PROPERTY_PARTS = ("setter", "getter", "deleter")


class Project:
    """`modules` gives the module of each file of the product. `cache` is shared between sides."""

    def __init__(
        self,
        folder: str,
        modules: Mapping[str, str],
        changed: Container[str],
        cache: dict[tuple[str, bytes], list[Scope] | None],
    ) -> None:
        self._folder, self.modules, self._cache = folder, modules, cache
        self._changed = changed
        self._holders: dict[str, list[str]] = {}
        self._allowance = _GUESSING_BYTES
        self._indexes: dict[str, dict[str, list[Mention]]] = {}
        self._lineages: dict[Scope, set[str]] = {}
        self._prefixes_in: dict[str, list[str]] = {}
        self._named: dict[str, list[Scope]] = {}
        self._related: dict[tuple[Scope, Scope], bool] = {}
        self._callers: dict[Scope, list[tuple[Scope, int]]] = {}

    @cached_property
    def sources(self) -> dict[str, bytes]:
        found = {}
        for path in self.modules:
            with suppress(OSError):
                found[path] = Path(self._folder, path).read_bytes()
        return found

    def scopes(self, path: str) -> list[Scope] | None:
        """Empty if this revision lacks the file, and None if it cannot be parsed."""
        if path not in self.sources:
            return []
        key = path, self.sources[path]
        if key not in self._cache:
            self._cache[key] = outline(self.sources[path], path, path in self._changed)
        return self._cache[key]

    def _holding(self, text: str) -> list[str]:
        needle = text.encode(errors="replace")
        return [path for path, source in self.sources.items() if needle in source]

    def _index(self, path: str) -> dict[str, list[Mention]]:
        if path not in self._indexes:
            index = self._indexes[path] = {}
            for scope in self.scopes(path) or ():
                for statement in scope.everything():
                    for word in statement.words:
                        index.setdefault(word, []).append((scope, statement))
        return self._indexes[path]

    def _anywhere(self, word: str, around: str, guessing: bool) -> Iterator[Mention]:
        """Yield mentions, from the files closest to `around` first. A guess may skip far files."""
        if guessing and self._allowance <= 0:
            yield from (m for index in list(self._indexes.values()) for m in index.get(word, ()))
            return
        if word not in self._holders:
            name = word.lstrip(".")
            whole = re.compile(rb"%b\b" % re.escape(name.encode()))
            self._holders[word] = [p for p in self._holding(name) if whole.search(self.sources[p])]
        for path in sorted(self._holders[word], key=lambda p: -len(commonpath([p, around]))):
            if guessing and path not in self._indexes:
                if self._allowance <= 0:
                    continue
                self._allowance -= len(self.sources[path])
            yield from self._index(path).get(word, ())

    def quoting(self, pattern: re.Pattern[str], text: str) -> Iterator[Mention]:
        """Yield the statements that have a matching string, in the files that hold `text`."""
        for path in self._holding(text):
            for word, mentions in self._index(path).items():
                if word.startswith('"') and pattern.search(word[1:]):
                    yield from mentions

    def mentions(self, within: Scope, name: str, guessing: bool = False) -> Iterator[Mention]:
        """Yield what refers to a name of a module or a class, by any import of it too."""
        pending, seen = [(within, name)], {(within.path, name)}
        for home, word in pending:
            local = self._index(home.path).get(word, [])
            if home.kind == "class":
                local = [m for m in local if m[0] is home or m[0].parent is home]
                local = [m for m in local if m[0] is home or m[1] is m[0].header]
            dotted = self._anywhere(f".{word}", home.path, guessing)
            starred = self._through_stars(word) if home.kind == "module" else ()
            for scope, statement in chain(local, dotted, starred):
                if home.kind == "class" and self._has_its_own((scope, statement), word, home):
                    continue
                if statement.kind != "Import" or scope.kind == "function":
                    yield scope, statement
                elif (
                    home.kind == "module" and (key := (scope.path, statement.binds[0])) not in seen
                ):
                    seen.add(key)
                    pending.append((scope, statement.binds[0]))

    def _has_its_own(self, mention: Mention, name: str, cls: Scope) -> bool:
        """Whether `self.name` is in a class that has nothing to do with `cls`."""
        other = mention[0].owner
        if other is None or other is cls or name not in mention[1].of_self:
            return False
        # A mixin is related to whatever it is mixed with.
        if (cls, other) not in self._related:
            lines = (self._ancestors(k) | {k.short} for k in (cls, other, *self._heirs(other)))
            self._related[cls, other] = any({cls.short, other.short} <= line for line in lines)
        return not self._related[cls, other]

    def _heirs(self, cls: Scope) -> list[Scope]:
        heading = re.compile(rb"class \w+\([^:]*\b%b\b" % re.escape(cls.short.encode()))
        paths = (path for path in self._holding(cls.short) if heading.search(self.sources[path]))
        scopes = (scope for path in paths for scope in self.scopes(path) or ())
        return [s for s in scopes if s.kind == "class" and cls.short in s.makers]

    def _ancestors(self, cls: Scope) -> set[str]:
        if cls not in self._lineages:
            found = self._lineages[cls] = set(cls.makers)
            for base in (base for maker in cls.makers for base in self.named(maker)):
                found |= self._ancestors(base)
        return self._lineages[cls]

    def _through_stars(self, name: str) -> Iterator[Mention]:
        for path in self._starring:
            if name.encode() in self.sources[path]:
                yield from self._index(path).get(name, ())

    @cached_property
    def _starring(self) -> list[str]:
        return self._holding("import *")

    def effects_of_importing(self, scope: Scope, statement: Statement) -> list[Mention]:
        """For an import whose name is never used, return what the module does when it runs."""
        name = statement.binds[0]
        if name in self._index(scope.path) or f'"{name}' in self._index(scope.path):
            return []
        source, member = statement.text.partition(":")[0], min(statement.words)[1:]
        package = self.modules[scope.path].split(".")
        package += ["__init__"] if scope.path.endswith("__init__.py") else []
        level = len(source) - len(source.lstrip("."))
        start = package[:-level] if level else []
        module = ".".join(filter(None, [*start, source.lstrip("."), member]))
        scopes = (s for p, m in self.modules.items() if m == module for s in self.scopes(p) or ())
        found: list[Mention] = []
        for one in scopes:
            if one.kind != "function":
                found += [(one, inner) for inner in one.statements if inner.acts]
            elif one.header and not all(self.is_standard(one, maker) for maker in one.makers):
                found.append((one, one.header))
        return found

    def named(self, name: str) -> list[Scope]:
        if name not in self._named:
            heading = re.compile(rb"(?:class|def) +%b\b" % re.escape(name.encode()))
            paths = (p for p in self._holding(f" {name}") if heading.search(self.sources[p]))
            self._named[name] = [s for p in paths for s in self.scopes(p) or () if s.short == name]
        return self._named[name]

    def members(self, cls: Scope) -> list[Scope]:
        return [scope for scope in self.scopes(cls.path) or () if scope.parent is cls]

    def referrers(self, scope: Scope, guessing: bool = False) -> Iterator[Mention]:
        """Yield what may call a function or use a class, by a name that it computes too."""
        if scope.parent is None:
            return
        if is_special(scope.short) and scope.owner:
            yield from self.referrers(scope.owner, guessing)
        yield from (
            m for m in self.mentions(scope.parent, scope.short, guessing) if m[0] is not scope
        )
        for word in self._prefixes(scope.path):
            if is_prefix(word[1:], scope.short):
                yield from self._index(scope.path)[word]

    def _prefixes(self, path: str) -> list[str]:
        if path not in self._prefixes_in:
            self._prefixes_in[path] = [w for w in self._index(path) if w[0] == '"' and "_" in w]
        return self._prefixes_in[path]

    def callers(self, scope: Scope) -> list[tuple[Scope, int]]:
        """Return what uses a function or a class, each with how far a step that is."""
        if scope not in self._callers:
            near = [user for m in self.referrers(scope, True) for user in self.users(m, True)]
            found = [(user, 1 if user.path == scope.path else 2) for user, _ in near]
            # What a method leaves in an object shows through the others.
            if cls := scope if scope.kind == "class" else scope.owner:
                found += [(member, 3) for member in (cls, *self.members(cls))]
            elif scope.kind == "function":  # It may be looked up by a computed name.
                index = self._index(scope.path)
                found += [(m[0], 3) for word in ("getattr", "globals") for m in index.get(word, ())]
            self._callers[scope] = list(dict.fromkeys(found))
        return self._callers[scope]

    def users(
        self, mention: Mention, guessing: bool = False
    ) -> Iterator[tuple[Scope, Statement | None]]:
        """Follow a mention through all that runs on import, to statements in functions.

        A class that is made from it is yielded with no statement.
        """
        pending, seen = [mention], {mention[1]}
        for scope, statement in islice(pending, _FURTHEST if guessing else None):
            if scope.kind == "function":
                inner = statement is not scope.header
                yield scope, statement if inner else next(iter(scope.statements), None)
                continue
            if scope.kind == "class":
                yield scope, None
            for name in statement.binds:
                fresh = [m for m in self.mentions(scope, name, guessing) if m[1] not in seen]
                seen.update(m[1] for m in fresh)
                pending += fresh

    def distances(self, starts: Iterable[tuple[Scope, int]]) -> dict[Scope, int]:
        """Return how many calls lie between the starts and each of their nearest callers."""
        order = count()
        queue = sorted((distance, next(order), scope) for scope, distance in starts)
        found: dict[Scope, int] = {}
        while queue and len(found) < _FURTHEST:
            distance, _, scope = heapq.heappop(queue)
            if scope not in found:
                found[scope] = distance
                for caller, step in self.callers(scope):
                    if caller not in found:
                        heapq.heappush(queue, (distance + step, next(order), caller))
        return found

    def reads_annotations(self, scope: Scope, seen: frozenset[Scope] = frozenset()) -> bool:
        """Whether a decorator, a base or a metaclass may give a scope's annotations a meaning."""
        for maker in scope.makers:
            if maker in _ANNOTATED:
                return True
            if self.is_standard(scope, maker):
                continue
            own = [found for found in self.named(maker) if found is not scope]
            if not own or any(
                _READS_ANNOTATIONS.search(self.sources[found.path])
                or (found not in seen and self.reads_annotations(found, seen | {scope}))
                for found in own
            ):
                return True
        return False

    def is_standard(self, scope: Scope, maker: str) -> bool:
        """Whether a decorator or a base is Python's own."""
        if maker in _PROPERTY_PARTS or hasattr(sys.modules["builtins"], maker):
            return True
        imports = (self.scopes(scope.path) or [scope])[0].imports
        words = scope.header.words if scope.header else frozenset()
        names = [maker] if maker in words else [word for word in words if word in imports]
        sources = [s.text.strip(":") for name in names for s in imports.get(name, ())]
        return bool(sources) and all(
            re.split("[.:]", source)[0] in {*sys.stdlib_module_names, "typing_extensions"}
            for source in sources
        )
