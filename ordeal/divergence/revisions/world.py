"""One revision, imported into a contained process that has seen no other."""

import os
import pickle
import shutil
import socket
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ...core.errors import ConfigError
from ..contain import Boundary, Folders, Refusal, confine
from ..observe.effects import Effects, HelperFailed
from ..observe.environment import Environment
from ..observe.isolated import forking
from ..observe.limits import Sandbox
from ..observe.observation import Parameter
from ..observe.runner import Runner
from ..observe.subject import Profile, Subject
from ..values.names import Missing, Names, from_file, name_of, short
from . import watch
from .imports import Entrance
from .job import Imported, Job, Key, Place
from .surface import Entry, entry_at, members, public_names, subject_at


class Site(NamedTuple):
    """Where a revision runs.

    Attributes:
        source: Its checkout, which is only copied.
        private: A folder of its own.
        shared: An empty folder at which each side may see its private one.
    """

    side: int
    role: str
    source: str
    private: str
    shared: str


class World:
    """Answers questions about one revision, and starts the processes that run its code."""

    def __init__(self, job: Job, site: Site) -> None:
        self._job, self._site = job, site
        self._modules: dict[str, ModuleType] = {}
        self._children: dict[int, Callable[[], str]] = {}
        self._lines: set[tuple[str, int]] = set()
        self._environment = Environment()
        self._refused: list[Refusal] = []
        self.subject = Subject(None)
        self.names = Names()
        self.options = job.options
        self.effects = Effects({})

    def enter(self) -> tuple[str, str]:
        """Move into a private copy. Return where it is, and the line on what contains it."""
        job, site = self._job, self._site
        copy = shutil.copytree(site.source, os.path.join(site.private, "checkout"), symlinks=True)
        folders = Folders.under(site.private, copy)
        self._boundary: Boundary = confine(folders, job.options.allow, at=site.shared)
        self._checkout = self._boundary.folders.checkout
        os.chdir(self._checkout)
        os.environ["PWD"] = self._checkout
        entrance = Entrance(job.repository, job.roots, job.interpreter.search_path, job.modules)
        self._metadata = entrance(self._checkout)
        paths = {path for side, path, _ in job.spans if side == site.side}
        self._files = {os.path.join(self._checkout, path): path for path in paths}
        return self._checkout, self._boundary.enforcement.line

    @contextmanager
    def _importing(self) -> Iterator[None]:
        packages = frozenset(module.partition(".")[0] for module in self._job.modules)
        self._boundary.begin(stop=False)
        try:
            with self._environment.watched(packages), watch.tracing(self._files, self._lines):
                yield
        finally:
            self._refused += self._boundary.end().refused

    def load(self, module: str) -> str:
        """Import a module. Return "" if that worked, "missing", or what went wrong."""
        if module in sys.modules and not self._is_ours(sys.modules[module]):
            taken = getattr(sys.modules[module], "__file__", "a built-in module")
            return f"its name is taken by {taken}"
        before = len(self._refused)
        try:
            with self._importing():
                self._modules[module] = import_module(module)
        except BaseException as error:
            lacking = getattr(error, "name", None) if type(error) is ModuleNotFoundError else None
            if lacking and f"{module}.".startswith(f"{lacking}."):
                return "missing"
            if stopped := self._refused[before:]:
                return (
                    f"it was stopped from {stopped[-1]}. If that is safe, name it in [diff] allow"
                )
            return self._explain(error)
        return ""

    def _is_ours(self, module: ModuleType) -> bool:
        places = [getattr(module, "__file__", None) or "", *getattr(module, "__path__", ())]
        return any(place.startswith(self._checkout) for place in places)

    def _explain(self, error: BaseException) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename.startswith(self._checkout)]
        where = f" ({own[-1].filename}:{own[-1].lineno})" if own else ""
        text = f"{type(error).__name__}: {error}"[:500].replace("\n", " ") + where
        if isinstance(error, ImportError):
            packages = {module.partition(".")[0] for module in self._job.modules}
            if (error.name or "").partition(".")[0] not in packages:
                text += ". Install what it needs, or name an environment that has it with --python"
            elif isinstance(error, ModuleNotFoundError):
                text += (
                    ". If that is generated, build it in the working tree and name it with --borrow"
                )
        return text.replace(self._checkout + os.sep, "")

    def load_helpers(self) -> None:
        """The normalizer, comparator and strategies are the working tree's, for both revisions."""
        role = self._site.role
        try:
            helpers = pickle.loads(self._job.helpers) if self._job.helpers else {}
        except Exception as error:
            raise ConfigError(
                f"An option cannot be loaded at the {role} revision: {self._explain(error)}"
            ) from None
        for option, name in self._job.named.items():
            if option != "strategies" or role == "base":
                helpers[option] = self._named(option, name)
        self.options = replace(self._job.options, **helpers)
        try:
            self.effects = Effects(self.options.side_effects)
        except HelperFailed as error:
            raise ConfigError(f"At the {role} revision, {error}.") from None

    def _named(self, option: str, name: str) -> Any:
        folders = [os.path.join(self._job.repository, root) for root in (*self._job.roots, "")]
        try:
            return from_file(name, folders)
        except (Exception, SystemExit) as error:
            why = self._explain(error)
            raise ConfigError(
                f"diff.{option} is {name!r}, which cannot be loaded: {why}."
            ) from None

    def survey(self, also: Sequence[Key], inside: str) -> dict[Key, Entry]:
        """Return the public names, or those in `inside`, and those of `also` that exist."""
        found: dict[Key, Entry] = {}
        for key, promised in (*self._public(inside), *((key, True) for key in also)):
            if key not in found and key.module in self._modules:
                entry = entry_at(self._modules[key.module], key.path, self._checkout)
                if entry is not None:
                    listed = key.path in (vars(self._modules[key.module]).get("__all__") or ())
                    found[key] = entry._replace(promised=promised, listed=listed)
        return found

    def _public(self, inside: str) -> Iterator[tuple[Key, bool]]:
        for name, module in self._modules.items():
            listed = [(inside, True)] if inside else public_names(module, self._checkout)
            for path, promised in listed:
                yield Key(name, path), promised
                with suppress(Exception):  # Its own entry says that it cannot be inspected.
                    for member, firm in members(getattr(module, path), self._checkout):
                        yield Key(name, f"{path}.{member}"), promised and firm

    def imported(self) -> Imported:
        """Say what the imports did, after making those that the changed code makes late."""
        packages = {module.partition(".")[0] for module in self._modules}
        for module in dict.fromkeys(name.partition(":")[0] for name in self._job.values):
            if module.partition(".")[0] in packages:
                with suppress(BaseException), self._importing():
                    import_module(module)
        values, data, dispatched = {}, {}, set()
        for name in self._job.values:
            with suppress(Exception):
                value, holder = watch.look_up(name)
                values[name] = ""
                if isinstance(holder, type) and watch.is_dispatched(
                    holder, name.rpartition(".")[2]
                ):
                    dispatched.add(name)
                values[name] = watch.digest_of(value, self._checkout)
                data[name] = watch.data_in(value, self._checkout)
        return Imported(
            frozenset(self._lines),
            values,
            data,
            frozenset(dispatched),
            frozenset(self._environment.read),
            frozenset(map(str, self._refused)),
            frozenset(self._metadata.asked),
        )

    def _holding(self) -> dict[FunctionType, set[int]]:
        """The functions that hold statements that matter. A late import may add some."""
        if self._held[0] != len(sys.modules):
            lines: dict[str, set[int]] = {}
            for side, path, line in self._job.spans:
                if side == self._site.side:
                    lines.setdefault(os.path.join(self._checkout, path), set()).add(line)
            self._held = len(sys.modules), watch.functions_at(lines)
        return self._held[1]

    @cached_property
    def _held(self) -> tuple[int, dict[FunctionType, set[int]]]:
        return 0, {}

    def turn_to(self, key: Key, near: frozenset[Place]) -> str:
        """Make a function the subject, and return the hash of all that it reaches."""
        subject = self.subject = subject_at(self._modules[key.module], key.path, self._checkout)
        reached = set(subject.reach.functions)
        subject.watched = [
            function
            for function, lines in self._holding().items()
            for path in [self._files[function.__code__.co_filename]]
            if function in reached or any((self._site.side, path, n) in near for n in lines)
        ]
        return subject.reach.digest

    def profile(self, classes: Sequence[str]) -> tuple[Profile, dict[str, str]]:
        """`classes` are the base's. Also return those that have moved, with their new names."""
        self.names, moved = Names(), {}
        own = {short(name_of(cls)): cls for cls in self.subject.reach.classes}
        taken = set(classes)
        for name in classes:
            try:
                cls = self.names.find(name)
            except Missing:
                cls = own.get(short(name))
            if isinstance(cls, type) and name_of(cls) not in taken:
                self.names.add_twin(name, cls)
                moved[name] = name_of(cls)
        for cls in own.values():
            self.names.register(cls)
        return self.subject.profile, moved

    def spawn(
        self,
        parameters: Sequence[Parameter],
        keywords: dict[str, str],
        generation: int,
        end: socket.socket,
    ) -> int:
        def runner(sandbox: Sandbox) -> Runner:
            return Runner(
                self.subject,
                parameters,
                self.names,
                self.options,
                sandbox,
                self.effects,
                keywords=keywords,
                relaid=True,
                remote=True,
            )

        self._children[generation] = forking(runner, self.options, self._site.role)(end, generation)
        return generation

    def end(self, child: int) -> str:
        return self._children.pop(child)()
