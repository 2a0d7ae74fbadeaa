"""Serving from inside a pytest session, so that the project's settings and plugins apply."""

import io
import os
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, suppress
from typing import Any

import pytest

from .suite import Case, Fixture, Suite, undecorated, walk

# Plugins that reorder, spread, repeat or measure tests, none of which is wanted here.
_OFF = ("ordeal.pytest_plugin", "randomly", "random_order", "sugar")
_OPTIONS = {"numprocesses": 0, "dist": "no", "tx": [], "no_cov": True, "reruns": 0, "usepdb": False}


def serve_under_pytest(tests: Sequence[str] | None, serve: Callable[[Suite], None]) -> str:
    """Return only if pytest does not start, and then say why."""
    arguments = ["--rootdir=.", "--assert=plain", "--capture=sys", "--tb=native", "-W", "ignore"]
    arguments += [f"-pno:{name}" for name in _OFF]
    arguments += [test for test in tests or () if os.path.exists(test.partition("::")[0])]
    problems = []
    # The settings may name plugins that are not installed, and the tests may do without them.
    for less in ([], ["-o", "addopts=", "-o", "required_plugins=", "-o", "minversion=0"]):
        with redirect_stderr(io.StringIO()) as said:
            try:
                pytest.main([*arguments, *less], [_PytestSuite(serve)])
            except Exception as error:
                print(f"{type(error).__name__}: {error}", file=said)
        problems.append(_last_words(said.getvalue()))
    return f"pytest did not start: {'; then '.join(dict.fromkeys(problems))}"


def _last_words(report: object) -> str:
    lines = [line.strip() for line in str(report).splitlines() if line.strip()]
    errors = [line for line in lines if "error" in line.lower()]
    return "".join((errors or lines)[-1:]).removeprefix("E ").strip()[:300]


class _PytestSuite(Suite):
    def __init__(self, serve: Callable[[Suite], None]) -> None:
        super().__init__()
        self._serve = serve
        self._failure = ""
        self._session: Any = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Any:
        early_config.known_args_namespace.no_cov = True
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Any:
        vars(config.option).update({k: v for k, v in _OPTIONS.items() if k in config.option})
        config.option.maxfail = 0
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool:
        return True  # Files are collected one by one, the likeliest first.

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        self._session = session
        self._serve(self)
        return True

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._failure = _last_words(report.longrepr)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call":
            self.printed = report.capstdout
        if not report.passed and not self._failure:
            self._failure = _last_words(report.longrepr)

    def files(self) -> list[str]:
        config = self._session.config
        ignored = tuple(os.path.relpath(path) for path in config.getoption("ignore") or ())
        patterns, skipped = config.getini("python_files"), config.getini("norecursedirs")
        found = walk(config.args, patterns, skipped) or walk(config.args, ["test*.py"], skipped)
        return [
            file for file in found if not f"{file}/".startswith(tuple(f"{i}/" for i in ignored))
        ]

    def collect(self, file: str) -> None:
        self._failure, items = "", []
        try:
            items = self._session.perform_collect([os.path.abspath(file)])
        except BaseException as error:
            self._failure = self._failure or f"{type(error).__name__}: {error}"
        if self._failure:
            self.errors[file] = self._failure
        self._tests[file] = {
            f"{file}::{item.nodeid.partition('::')[2]}": item
            for item in items
            # Hypothesis draws other examples when it sees other constants in the source.
            if isinstance(item, pytest.Function) and not hasattr(item.obj, "is_hypothesis_test")
        }

    def function(self, test: str) -> Any:
        item = self.find(test)
        return item and undecorated(item.function)

    def case(self, test: str) -> Case | None:
        if (item := self.find(test)) is None:
            return None
        params = dict(getattr(getattr(item, "callspec", None), "params", {}))
        fixtures = {}
        with suppress(AttributeError):  # pytest has no public way to ask which fixture is meant.
            for name, found in item._fixtureinfo.name2fixturedefs.items():
                function = undecorated(found[-1].func)
                if not function.__module__.startswith("_pytest."):
                    fixtures[name] = Fixture(
                        function, (params.pop(name),) if name in params else ()
                    )
        return Case(self.function(test), item.cls, params, fixtures)

    def run(self, test: str, upcoming: str) -> str:
        item, following = self.find(test), self.find(upcoming)
        self._failure = ""
        # pytest tears down all that the next item is not inside of.
        kept = item.parent if following is item else following or self._session
        item.ihook.pytest_runtest_protocol(item=item, nextitem=kept)
        for name in ("_obj", "_instance") if item.cls else ():
            vars(item).pop(name, None)  # An item is meant to run once, and would keep its object.
        getattr(item, "_report_sections", []).clear()
        return self._failure
