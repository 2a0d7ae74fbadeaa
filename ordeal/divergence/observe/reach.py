"""All that a callable can reach in its own project: functions, classes and constant tables."""

import dis
import hashlib
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property, lru_cache, partial, partialmethod
from importlib import import_module
from importlib.util import find_spec, resolve_name
from itertools import islice, pairwise
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, get_args

from ..values.names import name_of
from ..values.standard import standard
from ..values.terms import ATOMS, Term, node
from .hinted import annotations_of
from .installed import is_installed
from .snapshot import ADDRESS, attributes
from .source import nested_code

MAX_OBJECTS = 200_000
_TABLE = 20_000  # Entries of one collection that are looked at.
_OWN_PACKAGE = __name__.rsplit(".", 3)[0]
# Code that names none of these, and uses no third-party module, reads and writes no file.
OUTWARD = frozenset(
    [
        *("open", "os", "io", "shutil", "pathlib", "Path", "subprocess", "socket", "urllib"),
        *("http", "tempfile", "sqlite3", "shelve", "dbm", "smtplib", "ftplib", "zipfile"),
        *("tarfile", "gzip", "bz2", "lzma", "codecs", "asyncio", "logging", "eval", "exec"),
        *("posix", "_io", "_socket", "read_text", "read_bytes", "write_text", "write_bytes"),
        *("importlib", "pkgutil", "configparser", "ctypes", "__stdout__"),
    ]
)
_BY_TEXT = frozenset(["getattr", "setattr", "globals", "vars"])
_BOOKKEEPING = ("__annotate_func__", "__annotate__", "__annotations__", "__annotations_cache__")


@dataclass
class Reach:
    """Each list has the nearest first.

    Attributes:
        outward: The code may touch files, processes or the network.
        scopes: The namespaces of the modules that it is in or names, by their ids.
        names: Every global or attribute name that it mentions.
        cached: The functions whose results are memoized.
        stored: The attributes that it assigns on a global.
        objects: The ids of all that was met.
        packages: Those that the callables are from, which are the project even if installed.
        digest: Equal on two revisions only if all this code and data is.
    """

    functions: list[FunctionType] = field(default_factory=list)
    classes: list[type] = field(default_factory=list)
    constants: list[Term] = field(default_factory=list)
    outward: bool = False
    scopes: dict[int, Any] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    cached: list[FunctionType] = field(default_factory=list)
    stored: set[str] = field(default_factory=set)
    objects: frozenset[int] = frozenset()
    packages: frozenset[str] = frozenset()
    digest: str = ""


def reach(*roots: object, checkout: str = "", narrow: bool = False) -> Reach:
    """Walk from callables through all that they name.

    Args:
        checkout: A path to leave out of the digest.
        narrow: Of a class, follow only the special methods and the members that some code names.
    """
    return _Walk(roots, checkout, narrow).run()


def constants_of(functions: Iterable[FunctionType]) -> list[Term]:
    """Return the numbers and texts that some functions spell out themselves."""
    found = ((f, c) for f in functions for c in _mentions(f.__code__)[1])
    return [c for f, c in found if type(c) in (int, float, str, bytes) and c is not f.__doc__]


@lru_cache(maxsize=8192)
def _mentions(code: CodeType) -> tuple[tuple[str, ...], tuple[Any, ...], bytes]:
    """Return the names and constants in some code, and a hash that ignores its line numbers."""
    parts = list(nested_code(code))
    names = tuple(dict.fromkeys(name for part in parts for name in part.co_names))
    constants = tuple(c for part in parts for c in part.co_consts if not isinstance(c, CodeType))
    shape = [
        (
            (p.co_code, p.co_names, p.co_varnames, p.co_flags, p.co_exceptiontable),
            (p.co_argcount, p.co_posonlyargcount, p.co_kwonlyargcount),
        )
        for p in parts
    ]
    return names, constants, hashlib.sha256(repr(shape).encode()).digest()


@lru_cache(maxsize=8192)
def _imports(code: CodeType) -> list[str]:
    """Return what some code may import, with a dot in front for each level of a relative import."""
    found = []
    for part in nested_code(code):
        importing = dis.opmap["IMPORT_NAME"] in part.co_code[::2]
        steps = (
            [i for i in dis.get_instructions(part) if i.opname != "EXTENDED_ARG"]
            if importing
            else []
        )
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                name = "." * level.argval + step.argval
                dot = "." if step.argval else ""
                found += [name, name.partition(".")[0] or name]
                found += [f"{name}{dot}{member}" for member in members.argval or ()]
    return found


@lru_cache(maxsize=8192)
def _stored(code: CodeType) -> list[str]:
    """Return each `b` in `a.b = ...`, where `a` is a global."""
    loading, storing = dis.opmap["LOAD_GLOBAL"], dis.opmap["STORE_ATTR"]
    found: list[str] = []
    for part in nested_code(code):
        steps = [s for s in zip(part.co_code[::2], part.co_code[1::2], strict=True) if s[0]]
        places = (b[1] for a, b in pairwise(steps) if a[0] == loading and b[0] == storing)
        found += map(part.co_names.__getitem__, places)
    return found


def _found_in(package: str, folder: str) -> bool:
    spec = find_spec(package)
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    return any(place.startswith(folder) for place in places)


class _Walk:
    def __init__(self, roots: Iterable[object], checkout: str, narrow: bool) -> None:
        self.found = Reach()
        self.named: set[str] | None = set() if narrow else None
        self.waiting: dict[str, list[object]] = {}
        self.checkout = checkout
        self.hash = hashlib.sha256()
        self.queue: deque[Any] = deque(roots)
        self.seen: dict[int, object] = {}
        # A function from an installed package is followed within that package.
        modules = (getattr(getattr(r, "func", r), "__module__", None) or "" for r in self.queue)
        self.packages = {module.partition(".")[0] for module in modules}

    def run(self) -> Reach:
        while self.queue and len(self.seen) < MAX_OBJECTS:
            value = self.queue.popleft()
            if type(value) in ATOMS:
                self._constant(value)
            elif id(value) not in self.seen:
                self.seen[id(value)] = value
                with suppress(Exception):  # Lazy proxies may raise on any touch.
                    self._visit(value)
        if self.queue:
            self._note(id(self))  # What was not seen may have changed.
        self.found.objects, self.found.packages = frozenset(self.seen), frozenset(self.packages)
        self.found.digest = self.hash.hexdigest()
        return self.found

    def _note(self, fact: object) -> None:
        text = hex(fact) if type(fact) is int else ascii(fact)
        self.hash.update((text.replace(self.checkout, "") if self.checkout else text).encode())

    def _constant(self, term: Term) -> None:
        self._note(term)
        if term is not None and type(term) is not bool:
            self.found.constants.append(term)

    def _is_ours(self, module_name: str | None, file: str | None = None) -> bool:
        name = module_name or ""
        if name.partition(".")[0] in self.packages:
            return True
        if name.startswith(f"{_OWN_PACKAGE}."):
            return False
        file = file or getattr(sys.modules.get(name), "__file__", None)
        if file:
            return not is_installed(file)
        return name.partition(".")[0] not in sys.stdlib_module_names

    def _foreign(self, name: str) -> None:
        package = re.split("[.:]", name)[0]
        self._note(name)
        if package in OUTWARD or package not in sys.stdlib_module_names:
            self.found.outward = True

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if isinstance(value, FunctionType):
            self._function(value)
        elif isinstance(value, type):
            self._class(value)
        elif isinstance(value, ModuleType):
            if not self._is_ours(value.__name__):
                self._foreign(value.__name__)
        elif isinstance(value, Enum):
            self._constant(node("name", head=f"{name_of(kind)}.{value.name}"))
            self.queue += [kind, value.value]
        elif (term := standard(value, lambda inner: standard(inner, repr))) is not None:
            self._constant(term)
        else:
            self._note(name_of(kind))
            self.queue += self._parts(value)

    def _parts(self, value: Any) -> Iterator[object]:
        if self._is_ours(type(value).__module__):
            yield type(value)
            yield from attributes(value).values()
        if isinstance(value, dict | list | tuple | set | frozenset | deque):
            self._note(len(value) if len(value) <= _TABLE else id(value))
        if isinstance(value, dict | type(vars(object))):
            for pair in list(islice(value.items(), _TABLE)):
                yield from pair
        elif isinstance(value, set | frozenset):
            yield from sorted(islice(value, _TABLE), key=lambda v: ADDRESS.sub("", repr(v)))
        elif isinstance(value, list | tuple | deque):
            yield from list(islice(value, _TABLE))
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, partial | partialmethod):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, property):
            yield from (value.fget, value.fset)
        elif isinstance(value, cached_property):
            yield value.func
        elif hasattr(type(value), "__wrapped__") or "__wrapped__" in attributes(value):
            if hasattr(value, "cache_info") and isinstance(value.__wrapped__, FunctionType):
                self.found.cached.append(value.__wrapped__)
            yield value.__wrapped__
        elif get_args(value):
            yield from get_args(value)
        elif type(value).__name__ == "builtin_function_or_method":
            self._foreign(name_of(value))
            yield value.__self__ if not isinstance(value.__self__, ModuleType) else None
        elif type(value).__name__ == "ndarray":
            self._note(hashlib.sha256(value.tobytes()).digest())
        elif not self._is_ours(type(value).__module__):
            self._foreign(name_of(type(value)))
            if type(value).__name__ != "Logger":
                self._note(ADDRESS.sub("", repr(value)))
                # Its settings, such as a `TextWrapper`'s width, but not the library behind it.
                yield from (part for part in attributes(value).values() if type(part) in ATOMS)

    def _class(self, cls: type) -> None:
        if not self._is_ours(cls.__module__) or cls.__module__ == "builtins":
            self._foreign(name_of(cls))
            return
        self._note(cls.__qualname__)
        self.found.classes.append(cls)
        self.queue += [*cls.__bases__, *type.__subclasses__(cls)]  # Either may be dispatched to.
        if home := sys.modules.get(cls.__module__):
            self._annotations(annotations_of(cls), vars(home))
        for name, member in list(vars(cls).items()):
            if name in _BOOKKEEPING:
                continue
            if not name.startswith(("__", "_abc")) or callable(member) or name == "__new__":
                if self.named is None or name in self.named or name.startswith("__"):
                    self._note(name)
                    self.queue.append(member)
                else:
                    self.waiting.setdefault(name, []).append(member)

    def _function(self, function: FunctionType) -> None:
        code, scope = function.__code__, function.__globals__
        self.queue += [
            vars(function)[n] for n in ("__wrapped__", "registry") if n in vars(function)
        ]
        if not self._is_ours(scope.get("__name__"), scope.get("__file__")):
            self._foreign(name_of(function))
            if "__wrapped__" not in vars(function):
                return
        else:
            self.found.functions.append(function)
            names, constants, digest = _mentions(code)
            self.hash.update(digest)
            self.found.outward |= not OUTWARD.isdisjoint(names)
            self.queue += [c for c in constants if c is not function.__doc__]
            self.queue += [function.__defaults__, function.__kwdefaults__]
            self._annotations(annotations_of(function), scope)
            self.found.names.update(names)
            self.found.stored.update(_stored(code))
            if not _BY_TEXT.isdisjoint(names):  # `getattr(shop, "total")` names it in a string.
                names = (*names, *(c for c in constants if type(c) is str))
                self.found.names.update(names)
            self._named(names, [scope, *map(vars, self._imported(code, scope))])
            if self.named is not None:
                self.named.update(names)
                self.queue += [member for name in names for member in self.waiting.pop(name, ())]
        for cell in function.__closure__ or ():
            with suppress(ValueError):
                self.queue.append(cell.cell_contents)
                if isinstance(cell.cell_contents, ModuleType):
                    self._named(_mentions(code)[0], [vars(cell.cell_contents)])

    def _annotations(self, annotations: Mapping[str, object], scope: Mapping[str, Any]) -> None:
        """Follow the classes that arguments are instances of. The wording is not behaviour."""
        pending = list(annotations.values())
        while pending:
            hint = pending.pop()
            hint = getattr(hint, "__forward_arg__", hint)
            if isinstance(hint, str):
                words = (scope.get(word) for word in re.findall(r"\w+", hint))
                pending += [word for word in words if isinstance(word, type)]
            elif isinstance(hint, type) and not get_args(hint):
                if self._is_ours(hint.__module__):
                    self.queue.append(hint)
            else:
                pending += get_args(hint)

    def _imported(self, code: CodeType, scope: Mapping[str, Any]) -> Iterator[ModuleType]:
        """Yield the project's modules that a function imports as it runs."""
        for relative in _imports(code):
            with suppress(Exception, SystemExit):
                name = resolve_name(relative, scope.get("__package__"))
                top = name.partition(".")[0]
                # A revision's worker may import them early; the user's own process is left alone.
                if self.checkout and name not in sys.modules and _found_in(top, self.checkout):
                    import_module(name)
                if name in sys.modules and self._is_ours(name):
                    yield sys.modules[name]

    def _named(self, names: tuple[str, ...], scopes: list[Mapping[str, Any]]) -> None:
        for held in scopes:
            self.found.scopes[id(held)] = held
            for name in names:
                if name in held and not name.startswith("__"):
                    value = held[name]
                    self.queue.append(value)
                    ours = isinstance(value, ModuleType) and self._is_ours(value.__name__)
                    if ours and all(vars(value) is not known for known in scopes):
                        scopes.append(vars(value))
