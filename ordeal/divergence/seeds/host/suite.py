"""What the host needs of a test runner, and the runner for where there is no pytest."""

import inspect
import os
import sys
import unittest
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from fnmatch import fnmatch
from importlib import import_module
from typing import Any, NamedTuple

from ...observe.limits import Output


class Fixture(NamedTuple):
    """`param` holds what `request.param` is, if there is one."""

    function: Any
    param: tuple[Any, ...] = ()


class Case(NamedTuple):
    """One test: its undecorated function, its class if any, and what its arguments are."""

    function: Any
    owner: type | None
    params: Mapping[str, Any]
    fixtures: Mapping[str, Fixture]


class Suite:
    """Tests are named as pytest names them.

    Attributes:
        problem: Why the project's own configuration could not be used.
        errors: Why a file could not be collected.
        printed: By the last test.
    """

    def __init__(self, problem: str = "") -> None:
        self.problem, self.printed = problem, ""
        self.errors: dict[str, str] = {}
        self._tests: dict[str, dict[str, Any]] = {}

    def files(self) -> list[str]:
        raise NotImplementedError

    def collect(self, file: str) -> None:
        raise NotImplementedError

    def case(self, test: str) -> Case | None:
        raise NotImplementedError

    def run(self, test: str, upcoming: str) -> str:
        """Run it, and return why its body may not have run. `upcoming` may share its fixtures."""
        raise NotImplementedError

    def tests_in(self, file: str) -> list[str]:
        return list(self._tests.get(file, ()))

    def find(self, test: str) -> Any:
        return self._tests.get(test.partition("::")[0], {}).get(test)

    def function(self, test: str) -> Any:
        case = self.case(test)
        return case and case.function


def undecorated(function: Any) -> Any:
    function = inspect.unwrap(getattr(function, "__func__", function))
    return getattr(function, "__func__", function)


def walk(starts: Iterable[str], patterns: Sequence[str], skipped: Sequence[str]) -> list[str]:
    def matches(path: str, globs: Sequence[str]) -> bool:
        return any(
            fnmatch(os.path.basename(path), g) or fnmatch(path, f"*{os.sep}{g}") for g in globs
        )

    found = []
    for start in starts:
        start = os.path.abspath(start.partition("::")[0])
        found += [start] if os.path.isfile(start) and start.endswith(".py") else []
        for folder, folders, names in os.walk(start):
            folders[:] = [name for name in folders if not matches(f"{folder}/{name}", skipped)]
            if "pyvenv.cfg" in names:
                folders.clear()
            paths = (f"{folder}/{name}" for name in names if name.endswith(".py"))
            found += [path for path in paths if matches(path, patterns)]
    return sorted({os.path.relpath(path) for path in found})


class UnittestSuite(Suite):
    def __init__(self, tests: Sequence[str] | None, problem: str) -> None:
        super().__init__(problem)
        self._starts = tests or ["."]

    def files(self) -> list[str]:
        return walk(self._starts, ["test*.py", "*_test.py"], [".*", "build", "node_modules"])

    def collect(self, file: str) -> None:
        folder, name = os.path.split(os.path.abspath(file).removesuffix(".py"))
        while os.path.exists(f"{folder}/__init__.py") and folder != os.getcwd():
            folder, package = os.path.split(folder)
            name = f"{package}.{name}"
        if folder not in sys.path:
            sys.path.append(folder)
        try:
            found = unittest.defaultTestLoader.loadTestsFromModule(import_module(name))
        except BaseException as error:
            self.errors[file] = f"{type(error).__name__}: {error}"
            return
        self._tests[file] = {
            f"{file}::{type(test).__name__}::{method}": (type(test), method)
            for test in _flattened(found)
            if (method := test.id().rpartition(".")[2]).startswith("test") and hasattr(test, method)
        }

    def case(self, test: str) -> Case | None:
        found = self.find(test)
        return found and Case(undecorated(getattr(*found)), found[0], {}, {})

    def run(self, test: str, upcoming: str) -> str:
        owner, method = self.find(test)
        result = unittest.TestResult()
        with redirect_stdout(Output(1)) as output:
            unittest.TestSuite([owner(method)]).run(result)
        self.printed = output.take()
        return "".join(text.strip().rpartition("\n")[2] for _, text in result.errors[:1])


def _flattened(tests: Any) -> Iterator[unittest.TestCase]:
    for test in tests:
        yield from _flattened(test) if isinstance(test, unittest.TestSuite) else [test]
