"""Exploring an app: plan, perform, and then shrink and replay whatever broke."""

from ..core.errors import ConfigError, require_posix
from ..core.events import OnEvent, ignore
from .config import ComposeConfig
from .exploration import Exploration
from .perform.harness import Harness
from .results.types import ExploreResult
from .topology import Topology
from .workload.templates import UNIQUE


class ComposeRunner:
    """Starts an app, uses it, breaks it and races it, and checks that it keeps its promises.

    Args:
        topology: Runs the services, in place of Compose or local processes.
        on_event: Is told of progress.
    """

    def __init__(
        self,
        config: ComposeConfig,
        *,
        topology: Topology | None = None,
        on_event: OnEvent | None = None,
    ) -> None:
        require_posix("Testing services")
        if not isinstance(config, ComposeConfig):
            raise ConfigError("Expected a ComposeConfig. For a file, use ComposeConfig.load(path).")
        self._config, self._topology, self._on_event = config, topology, on_event or ignore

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
            return Exploration(harness).run()
