"""The pytest plugin: `--ordeal` makes a test of each guard, and `ordeal_explore` explores in one.

Every pytest run loads this module, whatever its version. So it has only hooks that every pytest
knows, and imports the rest of the package on use.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

import pytest

if TYPE_CHECKING:
    from .compose import ComposeConfig, ExploreResult
    from .core.files import StrPath


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("ordeal").addoption(
        "--ordeal",
        action="store_true",
        help="run each guard in tests/ordeal-regressions.json as a test",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "ordeal: a guard from tests/ordeal-regressions.json")
    if config.getoption("ordeal", False):
        _require_pytest_7("--ordeal")
        from .guard import pytest_items

        config.pluginmanager.register(pytest_items)


def _require_pytest_7(feature: str) -> None:
    if not hasattr(pytest, "StashKey"):
        raise pytest.UsageError(
            f"{feature} needs pytest 7 or later. The `ordeal` command works without pytest."
        )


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
    _require_pytest_7("ordeal_explore")
    from .compose import ComposeConfig, ComposeRunner
    from .core.files import workspace_root
    from .guard.pytest_items import turn

    def explore(
        config: ComposeConfig | StrPath = "ordeal.toml", *, check: bool = True, **settings: object
    ) -> ExploreResult:
        __tracebackhide__ = True
        if not isinstance(config, ComposeConfig):
            config = ComposeConfig.load(pytestconfig.rootpath / config)
        with turn(pytestconfig, workspace_root(config.folder)):
            result = ComposeRunner(config.replace(**settings)).run()
        if check:
            result.check()
        return result

    return explore
