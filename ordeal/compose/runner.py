"""Exploring an app: plan, perform, and then shrink and replay whatever broke."""

from functools import partial
from typing import TYPE_CHECKING

from ..core.errors import ConfigError, require_posix
from ..core.events import OnEvent, ignore
from .conclusion import Explored, conclude
from .config import ComposeConfig
from .exploration import Exploration
from .perform.harness import Harness
from .results.types import ExploreResult
from .topology import Topology
from .workload.templates import UNIQUE

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SHARES = 4


class ComposeRunner:
    """Starts an app, uses it, breaks it and races it, and checks that it keeps its promises.

    Args:
        topology: Runs the services, in place of Compose or local processes.
        executor: Runs shares of the plan, `jobs` of them or else four. Each worker needs an engine,
            and the app's folder at the same path.
        on_event: Is told of progress.
    """

    def __init__(
        self,
        config: ComposeConfig,
        *,
        topology: Topology | None = None,
        executor: "Executor | None" = None,
        on_event: OnEvent | None = None,
    ) -> None:
        require_posix("Testing services")
        if not isinstance(config, ComposeConfig):
            raise ConfigError("Expected a ComposeConfig. For a file, use ComposeConfig.load(path).")
        self._config, self._topology, self._on_event = config, topology, on_event or ignore
        self._executor = executor
        shareable = topology is None and config.fresh_volumes and not config.keep_running
        if executor is not None and not shareable:
            raise ConfigError(
                "executor= needs private copies that are taken down: no topology=, "
                "fresh_volumes = false or keep_running."
            )

    def run(self) -> ExploreResult:
        """Explore until a promise breaks or the plan is done, and save the trace.

        Raises:
            OrdealError: The config or the machinery failed. Any trace so far is in its `trace`.
        """
        config = self._config
        if not config.workload.flow:
            other = " that is not setup" if config.requests else ""
            raise ConfigError(f"There is no promise to check. Add a [[compose.requests]]{other}.")
        if any(UNIQUE in request.capture for request in config.requests):
            raise ConfigError("{unique} is a new value for each send. Capture under another name.")
        harness = Harness(config, self._topology, self._on_event)
        with harness.open():
            if self._executor is None:
                return conclude(harness, [Exploration(harness).run()])
            from ..core.sharing import share_out

            count = 1 if config.steps else config.jobs or _SHARES
            work = partial(_explore_share, config.replace(jobs=1), count)
            return conclude(harness, share_out(self._executor, work, range(count), harness.emit))


def _explore_share(config: ComposeConfig, count: int, index: int) -> Explored:
    harness = Harness(config, None, ignore)
    with harness.open():
        return Exploration(harness, (index, count)).run()
