"""Exploring an app: plan, perform, and then shrink and replay whatever broke."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..core.errors import ConfigError, OrdealError
from ..core.events import Event, OnEvent, ignore
from ..core.files import shown_path
from .config import ComposeConfig
from .coverage import why_unsound
from .executor import Options
from .mutations import mutate
from .planner import Planner
from .replay import LINGER_SECONDS, count_matches, save_trace, shrink_on
from .results import ExploreResult
from .stage import Stage
from .topology import Topology


class ComposeRunner:
    """Starts an app, uses it, breaks it, and checks that it recovers.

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
        if not isinstance(config, ComposeConfig):
            raise ConfigError("Expected a ComposeConfig. For a file, use ComposeConfig.load(path).")
        self._config, self._topology, self._on_event = config, topology, on_event or ignore
        self._folder = config.folder / config.trace_dir

    def run(self) -> ExploreResult:
        """Explore until a promise breaks or the plan is done, and save the trace.

        Raises:
            OrdealError: The config or the machinery failed. Any trace so far is in its `trace`.
        """
        if not self._config.requests:
            raise ConfigError("There is no promise to check. Add a [[compose.requests]] table.")
        stage = Stage(self._config, self._topology, self._on_event)
        with stage.open():
            result = self._explore(stage)
            try:
                if result.failure:
                    return self._confirm(stage, result)
                if result.status == "passed" and self._config.workload_mutations:
                    return self._mutate(stage, result)
            except (OrdealError, KeyboardInterrupt) as error:
                _point_to(error, result.exploration_path)
                raise
            return result

    def _explore(self, stage: Stage) -> ExploreResult:
        options = Options(linger=LINGER_SECONDS, watch_healing=True)
        try:
            run = stage.play(lambda run: Planner(self._config, run, stage.emit), options)
        except BaseException as error:
            if stage.run and stage.run.actions:
                interrupted = isinstance(error, KeyboardInterrupt)
                stage.run.failure = None  # It was not confirmed to be the service's doing.
                trace = stage.recorder.trace(
                    stage.run, "exploration", "interrupted" if interrupted else "error", str(error)
                )
                with suppress(OrdealError):
                    _point_to(error, save_trace(trace, self._folder))
            raise
        trace = stage.recorder.trace(run, "exploration")
        path = save_trace(trace, self._folder)
        reason = "" if trace.failure else why_unsound(trace)
        return ExploreResult(
            status="failed" if trace.failure else "error" if reason else "passed",
            trace=trace,
            trace_path=path,
            exploration=trace,
            exploration_path=path,
            reason=reason,
            excerpt=stage.recorder.line(" ".join(run.excerpt[:64_000].split()), 200),
        )

    def _confirm(self, stage: Stage, result: ExploreResult) -> ExploreResult:
        assert result.failure
        stage.emit(Event("explore", f"found: {result.failure.message}", level="note"))
        attempts, whole = self._config.replay_attempts, result.exploration
        shrunk, first_try, note = None, False, ""
        if self._config.shrink:
            shrunk, first_try, note = shrink_on(stage, whole)
        replay = count_matches(stage, shrunk or whole, attempts, first=first_try)
        if shrunk and not replay.reproduced and len(shrunk.actions) < len(whole.actions):
            note = f"Not shrunk: a shorter trace failed once, but in none of {attempts} replays."
            shrunk, replay = None, count_matches(stage, whole, attempts)
        path = save_trace(replay.trace, self._folder)
        if not shrunk:  # The same run, now with its replay count.
            result.exploration_path.unlink(missing_ok=True)
            result = replace(result, exploration=replay.trace, exploration_path=path)
        return replace(
            result,
            trace=replay.trace,
            trace_path=path,
            replay=replace(replay, trace_path=path),
            notes=(note,) if note else (),
        )

    def _mutate(self, stage: Stage, result: ExploreResult) -> ExploreResult:
        stage.emit(Event("mutate", "replaying the unchanged workload as a control"))
        mutations = mutate(stage, result.trace, self._config.workload_mutations)
        if not mutations.problem:
            return replace(result, mutations=mutations)
        reason = f"the run passed, but its replay as a control did not: {mutations.problem}"
        return replace(result, mutations=mutations, status="error", reason=reason)


def _point_to(error: BaseException, path: Path) -> None:
    error.add_note(f"The trace so far is in {shown_path(path)}")
    if isinstance(error, OrdealError):
        error.trace = shown_path(path)
