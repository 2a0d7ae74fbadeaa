"""Each guard as a pytest test. The plugin loads this only for `--ordeal`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pytest

from ..core.errors import OrdealError
from ..core.events import ignore
from ..core.files import MANIFEST, state_dir, workspace_root
from ..core.hashing import sha256_hex
from ..report.visible import visible, visible_line
from .loading import Guard, load_guard, read_records, unlisted_note
from .verifier import Verifier, in_running_order

_COLLECTED = pytest.StashKey[bool]()


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Manifest | None:
    """Another project's manifest, as in a fixture folder, counts only if it is named outright."""
    if file_path.match(MANIFEST) and (
        parent.session.isinitpath(file_path) or file_path == _own_manifest(parent.config)
    ):
        return Manifest.from_parent(parent, path=file_path)
    return None


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
) -> Iterator[None]:
    """Guards were asked for, so they run even if the paths or `testpaths` pass them by."""
    if _COLLECTED not in config.stash:
        items += session.genitems(Manifest.from_parent(session, path=_own_manifest(config)))
    yield


def _own_manifest(config: pytest.Config) -> Path:
    starts = config.invocation_params.dir, config.rootpath
    here, at_root = (workspace_root(start) / MANIFEST for start in starts)
    return here if os.path.lexists(here) else at_root


def _in_parallel(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def turn(config: pytest.Config, workspace: Path) -> AbstractContextManager[object]:
    """Under pytest-xdist, workers take turns: two runs cannot disrupt one stack at once."""
    if not _in_parallel(config):
        return nullcontext()
    from filelock import FileLock

    return FileLock(state_dir("pytest") / f"{sha256_hex(str(workspace))[:24]}.lock")


class Manifest(pytest.File):
    """The guards of one workspace. Those that run one after another share a stack."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.workspace = self.path.parent.parent.resolve()
        self.verifier = Verifier(self.workspace, ignore)

    def collect(self) -> Iterator[GuardItem]:
        self.config.stash[_COLLECTED] = True
        try:
            records = read_records(self.workspace)
        except OrdealError as error:
            raise self.CollectError(str(error)) from None
        if note := unlisted_note(records, self.workspace):
            yield GuardItem.from_parent(self, name="unlisted", promise="", guard=note)
        guards = []
        for record in records.values():
            try:
                guards.append(load_guard(record, self.workspace))
            except OrdealError as error:
                yield GuardItem.from_parent(
                    self, name=record.id, promise=record.promise, guard=str(error)
                )
        for guard in in_running_order(guards):
            record = guard.record
            yield GuardItem.from_parent(self, name=record.id, promise=record.promise, guard=guard)

    def teardown(self) -> None:
        self.verifier.close()


class GuardItem(pytest.Item):
    """One record. `guard` is the reason instead, if it cannot be run."""

    parent: Manifest

    def __init__(self, *, promise: str, guard: Guard | str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._promise, self._guard = promise, guard
        self.add_marker("ordeal")
        self.extra_keyword_matches.add(promise)  # For `-k read_order`.

    def runtest(self) -> None:
        if isinstance(self._guard, str):
            pytest.fail(visible(self._guard), pytrace=False)
        verifier = self.parent.verifier
        with turn(self.config, self.parent.workspace):
            try:
                [result] = verifier.run([self._guard])
            finally:
                if _in_parallel(self.config):
                    verifier.close()
        if result.status != "passed":
            pytest.fail(result.summary(), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.name}: {visible_line(self._promise)}"
