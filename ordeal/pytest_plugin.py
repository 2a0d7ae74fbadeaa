"""The pytest plugin: `--ordeal` makes a test of each guard, and `ordeal_explore` explores in one.

Every pytest run loads this module, so the rest of the package is imported only on use.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import pytest

if TYPE_CHECKING:
    from .compose import ComposeConfig, ExploreResult
    from .core.files import StrPath
    from .guard.loading import Guard
    from .guard.manifest import Record

_COLLECTED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("ordeal").addoption(
        "--ordeal",
        action="store_true",
        help="run each guard in tests/ordeal-regressions.json as a test",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "ordeal: a guard from tests/ordeal-regressions.json")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Manifest | None:
    """Another project's manifest, as in a fixture folder, counts only if it is named outright."""
    if not (parent.config.getoption("ordeal") and file_path.suffix == ".json"):
        return None
    from .core.files import MANIFEST

    if file_path.match(MANIFEST) and (
        parent.session.isinitpath(file_path) or file_path == _own_manifest(parent.config)
    ):
        return Manifest.from_parent(parent, path=file_path)
    return None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
) -> Iterator[None]:
    """Guards were asked for, so they run even if the paths or `testpaths` pass them by."""
    if config.getoption("ordeal") and _COLLECTED not in config.stash:
        items += session.genitems(Manifest.from_parent(session, path=_own_manifest(config)))
    yield


def _own_manifest(config: pytest.Config) -> Path:
    from .core.files import MANIFEST, workspace_root

    starts = config.invocation_params.dir, config.rootpath
    here, at_root = (workspace_root(start) / MANIFEST for start in starts)
    return here if os.path.lexists(here) else at_root


def _in_parallel(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def _turn(config: pytest.Config, workspace: Path) -> AbstractContextManager[object]:
    """Under pytest-xdist, workers take turns: two runs cannot disrupt one stack at once."""
    if not _in_parallel(config):
        return nullcontext()
    from filelock import FileLock

    from .core.files import state_dir
    from .core.hashing import sha256_hex

    return FileLock(state_dir("pytest") / f"{sha256_hex(str(workspace))[:24]}.lock")


class Manifest(pytest.File):
    """The guards of one workspace. Those that run one after another share a stack."""

    def __init__(self, **arguments: Any) -> None:
        from .core.events import ignore
        from .guard.verifier import Verifier

        super().__init__(**arguments)
        self.workspace = self.path.parent.parent.resolve()
        self.verifier = Verifier(self.workspace, ignore)

    def collect(self) -> Iterator[GuardItem]:
        from .core.errors import OrdealError
        from .guard.loading import load_guard, read_records, unlisted_note
        from .guard.verifier import in_running_order

        self.config.stash[_COLLECTED] = True
        try:
            records = read_records(self.workspace)
        except OrdealError as error:
            raise self.CollectError(str(error)) from None
        if note := unlisted_note(records, self.workspace):
            self.warn(pytest.PytestWarning(note))
        guards = []
        for record in records.values():
            try:
                guards.append(load_guard(record, self.workspace))
            except OrdealError as error:
                yield GuardItem.from_parent(self, record=record, guard=str(error))
        for guard in in_running_order(guards):
            yield GuardItem.from_parent(self, record=guard.record, guard=guard)

    def teardown(self) -> None:
        self.verifier.close()


class GuardItem(pytest.Item):
    """One record. `guard` is the reason instead, if its file could not be loaded."""

    parent: Manifest

    def __init__(self, *, record: Record, guard: Guard | str, **arguments: Any) -> None:
        super().__init__(name=record.id, **arguments)
        self._record, self._guard = record, guard
        self.add_marker("ordeal")
        self.extra_keyword_matches.add(record.promise)  # For `-k read_order`.

    def runtest(self) -> None:
        from .report.visible import visible

        if isinstance(self._guard, str):
            pytest.fail(visible(self._guard), pytrace=False)
        verifier = self.parent.verifier
        with _turn(self.config, self.parent.workspace):
            try:
                [result] = verifier.run([self._guard])
            finally:
                if _in_parallel(self.config):
                    verifier.close()
        if result.status != "passed":
            pytest.fail(result.summary(), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        from .report.visible import visible_line

        return self.path, 0, f"{self.name}: {visible_line(self._record.promise)}"


class Explore(Protocol):
    """The type of the `ordeal_explore` fixture."""

    def __call__(
        self, config: ComposeConfig | StrPath = ..., *, check: bool = ..., **settings: object
    ) -> ExploreResult: ...


@pytest.fixture(scope="session")
def ordeal_explore(pytestconfig: pytest.Config) -> Explore:
    """A function that explores an app, and fails the test unless every promise holds.

    It takes a config, or a path from pytest's rootdir ("ordeal.toml" by default), and `[compose]`
    keys to override. With `check=False` it only returns the result.
    """
    from .compose import ComposeConfig, ComposeRunner
    from .core.files import workspace_root

    def explore(
        config: ComposeConfig | StrPath = "ordeal.toml", *, check: bool = True, **settings: object
    ) -> ExploreResult:
        __tracebackhide__ = True
        if not isinstance(config, ComposeConfig):
            config = ComposeConfig.load(pytestconfig.rootpath / config)
        with _turn(pytestconfig, workspace_root(config.folder)):
            result = ComposeRunner(config.replace(**settings)).run()
        if check:
            result.check()
        return result

    return explore
