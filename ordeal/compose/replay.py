"""Running a saved trace again."""

from dataclasses import replace
from pathlib import Path

from ..core.errors import ConfigError, require_posix
from ..core.events import Event, OnEvent, ignore
from ..core.files import StrPath
from .attempts import count_matches
from .config import MAX_ATTEMPTS, ComposeConfig
from .history.saving import save_trace
from .history.trace import Trace
from .history.validity import check_actions
from .perform.harness import Harness
from .results.types import ReplayResult
from .shrinking import shrink_on
from .topology import Topology


class Replayer:
    """Replays a trace, each time on a fresh stack. This runs the code that the trace names.

    Args:
        trace: A trace, or the path of its file.
        config: Settings to use in place of the stored ones, as when those were redacted.
        topology: Runs the services, in place of Compose or local processes.
        build: Whether to build images first. Turn it off only if they were just built.
        refuse_stale: Raise if the user's running stack no longer matches its file or its image.
    """

    def __init__(
        self,
        trace: Trace | StrPath,
        *,
        config: ComposeConfig | None = None,
        topology: Topology | None = None,
        on_event: OnEvent | None = None,
        build: bool = True,
        refuse_stale: bool = False,
    ) -> None:
        require_posix("Testing services")
        self._path = None if isinstance(trace, Trace) else Path(trace)
        self._trace = trace = trace if isinstance(trace, Trace) else Trace.load(trace)
        if config is not None:
            check_actions(trace.actions, config)
        elif trace.blockers and not trace.origin:
            raise ConfigError(
                f"The trace cannot be replayed by itself: {' '.join(trace.blockers)} "
                "Or give its config: `ordeal replay TRACE -c ordeal.toml`."
            )
        if trace.stack.engine == "custom" and topology is None:
            raise ConfigError("The trace was made on a harness's own topology. Pass topology=.")
        if not trace.actions:
            raise ConfigError("The trace has no actions: its run ended before the app was ready.")
        self._config = (config or trace.origin or trace.config).replace(keep_running=False)
        self._topology, self._on_event = topology, on_event or ignore
        self._build, self._refuse_stale = build, refuse_stale

    def replay(
        self, attempts: int | None = None, *, shrink: bool = False, enough: int | None = None
    ) -> ReplayResult:
        """Run the recorded actions `attempts` times, by default the config's `replay_attempts`.

        Args:
            shrink: Shrink first, save the shorter trace beside the others, and replay that.
            enough: Once this many attempts are made and one has failed, make no more.
        """
        attempts = self._config.replay_attempts if attempts is None else attempts
        if type(attempts) is not int or not 1 <= attempts <= MAX_ATTEMPTS:
            raise ConfigError(f"attempts is {attempts!r}: expected 1 to {MAX_ATTEMPTS}.")
        harness = self._harness()
        with harness.open():
            trace = self._shrunk(harness) if shrink else self._trace
            result = count_matches(harness, trace, attempts, enough=enough)
        if trace is self._trace:
            return replace(result, trace_path=self._path)
        folder = self._config.folder / self._config.trace_dir
        return replace(result, trace_path=save_trace(result.trace, folder))

    def shrink(self) -> Trace:
        """Return the shortest trace found that fails in the same way.

        That is the trace itself if its failure does not come back, or state outlives a reset.
        """
        harness = self._harness()
        with harness.open():
            return self._shrunk(harness)

    def _harness(self) -> Harness:
        return Harness(
            self._config,
            self._topology,
            self._on_event,
            build=self._build,
            refuse_stale=self._refuse_stale,
        )

    def _shrunk(self, harness: Harness) -> Trace:
        if self._trace.failure is None:
            raise ConfigError("The trace has no failure to shrink.")
        shrunk, note = shrink_on(harness, self._trace)
        if note:
            harness.emit(Event("shrink", note, level="warning"))
        return shrunk.trace or self._trace
