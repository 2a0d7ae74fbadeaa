"""One revision, imported into a process that has seen no other."""

import os
import pickle
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

from ...core.errors import ConfigError
from ..observe.effects import Effects, HelperFailed
from ..observe.installed import is_installed
from ..observe.isolated import forking
from ..observe.limits import Sandbox
from ..observe.observation import Parameter
from ..observe.reach import reach
from ..observe.runner import Runner
from ..observe.subject import Profile, Subject
from ..options import Options
from ..values.names import Missing, Names, from_file, name_of, short
from .imports import Border, Uninstalled
from .job import Job, Key
from .surface import Entry, entry_at, members, public_names, subject_at


class World:
    """Answers questions about one revision, and starts the processes that run its code."""

    def __init__(self, job: Job, checkout: str, role: str) -> None:
        self._job, self._checkout, self._role = job, checkout, role
        self._border = Border(job.repository, checkout, job.modules)
        self._metadata = Uninstalled(checkout, job.modules)
        self._modules: dict[str, ModuleType] = {}
        self._children: dict[int, Callable[[], str]] = {}
        self._key: Key | None = None
        self.subject = Subject(None)
        self.names = Names()
        self.options = job.options
        self.effects = Effects({})
        self._entered = False

    def _enter(self) -> None:
        if self._entered:
            return
        self._entered = True
        job = self._job
        roots = [os.path.normpath(os.path.join(self._checkout, root)) for root in job.roots]
        inside = (
            f"{p}/".startswith(f"{job.repository}/") and not is_installed(f"{p}/")
            for p in job.search_path
        )
        sys.path[:] = [
            *roots,
            *(p for p, ours in zip(job.search_path, inside, strict=True) if not ours),
        ]
        os.environ["PYTHONPATH"] = os.pathsep.join(roots)  # For any Python that the code starts.
        os.chdir(self._checkout)
        tempfile.tempdir = os.path.dirname(self._checkout)
        sys.meta_path.insert(0, self._border)
        sys.meta_path.append(self._metadata)

    def load(self, module: str) -> str:
        """Import a module. Return "" if that worked, "missing", or what went wrong."""
        self._enter()
        try:
            if module in sys.modules and not self._is_ours(sys.modules[module]):
                return (
                    "its name is taken by "
                    f"{getattr(sys.modules[module], '__file__', 'a built-in module')}"
                )
            self._modules[module] = import_module(module)
        except BaseException as error:
            lacking = getattr(error, "name", None) if type(error) is ModuleNotFoundError else None
            return (
                "missing"
                if lacking and f"{module}.".startswith(f"{lacking}.")
                else self._explain(error)
            )
        return ""

    def _is_ours(self, module: ModuleType) -> bool:
        places = [getattr(module, "__file__", None) or "", *getattr(module, "__path__", ())]
        return any(place.startswith(self._checkout) for place in places)

    def _explain(self, error: BaseException) -> str:
        frames = [
            f
            for f in traceback.extract_tb(error.__traceback__)
            if f.filename.startswith(self._checkout)
        ]
        where = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
        text = f"{type(error).__name__}: {error}"[:500].replace("\n", " ") + where
        if isinstance(error, ImportError):
            own = (error.name or "").partition(".")[0] in {
                m.partition(".")[0] for m in self._job.modules
            }
            hint = (
                "If that is a generated file, build it in the working tree and name it with "
                "--borrow"
            )
            text += f". {hint}" if own else ". Install what it needs in this environment"
        return text.replace(self._checkout + os.sep, "")

    def load_helpers(self) -> None:
        """The normalizer, comparator and strategies are the working tree's, for both revisions."""
        self._enter()
        try:
            helpers = pickle.loads(self._job.helpers) if self._job.helpers else {}
        except Exception as error:
            raise ConfigError(
                f"An option cannot be loaded at the {self._role} revision: {self._explain(error)}"
            ) from None
        for option, name in self._job.named.items():
            if option != "strategies" or self._role == "base":
                helpers[option] = self._named(option, name)
        self.options = replace(self._job.options, **helpers)
        try:
            self.effects = Effects(self.options.side_effects)
        except HelperFailed as error:
            raise ConfigError(f"At the {self._role} revision, {error}.") from None

    def _named(self, option: str, name: str) -> Any:
        try:
            return from_file(
                name, [os.path.join(self._job.repository, r) for r in (*self._job.roots, "")]
            )
        except (Exception, SystemExit) as error:
            why = self._explain(error)
            raise ConfigError(
                f"diff.{option} is {name!r}, which cannot be loaded: {why}."
            ) from None

    def survey(self, also: Sequence[Key]) -> dict[Key, Entry]:
        """Return the public names of the imported modules, and those of `also` that exist."""
        found: dict[Key, Entry] = {}
        for key, promised in (*self._public(), *((key, True) for key in also)):
            if key not in found and key.module in self._modules:
                with suppress(Exception):
                    entry = entry_at(self._modules[key.module], key.path, self._checkout)
                    found[key] = entry._replace(promised=promised)
        return found

    def _public(self) -> Iterator[tuple[Key, bool]]:
        inside = self._job.inside
        for name, module in self._modules.items():
            listed = [(inside, True)] if inside else public_names(module, self._checkout)
            for path, promised in listed:
                yield Key(name, path), promised
                value = getattr(module, path, None)
                for member in members(value, self._checkout) if isinstance(value, type) else ():
                    yield Key(name, f"{path}.{member}"), promised

    def supplied(self) -> list[str]:
        return sorted(self._metadata.asked)

    def listing(self) -> dict[Key, Entry]:
        """Every public name, even where the target is one: that one may have been renamed."""
        narrow, self._job = (
            self._job,
            replace(self._job, inside=self._job.inside.rpartition(".")[0]),
        )
        try:
            return self.survey(())
        finally:
            self._job = narrow

    def digest(self, key: Key) -> str:
        """Turn to a function, and return the hash of all that it reaches."""
        self._key = key
        self.subject = subject_at(self._modules[key.module], key.path, self._checkout)
        return self.subject.reach.digest

    def narrow_digest(self) -> str:
        """The same, without the methods that it does not call, which only make its objects."""
        return reach(
            self.subject.member, self.subject.target, checkout=self._checkout, narrow=True
        ).digest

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
        options: Options = self.options

        def runner(sandbox: Sandbox) -> Runner:
            return Runner(
                self.subject,
                parameters,
                self.names,
                options,
                sandbox,
                self.effects,
                keywords=keywords,
                relaid=True,
                remote=True,
            )

        self._children[generation] = forking(runner, options, self._role)(end, generation)
        return generation

    def end(self, child: int) -> str:
        return self._children.pop(child)()
