"""Running a trace's actions again: to count matches, or to shrink it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..core.errors import ConfigError
from ..core.events import Event, OnEvent, ignore
from ..core.files import StrPath
from .actions import Action, Restore, Start
from .config import MAX_ATTEMPTS, ComposeConfig
from .coverage import why_unsound
from .executor import Options
from .readiness import StartupError
from .results import Attempt, ReplayResult
from .shrink import shrink
from .stage import Stage
from .topology import Topology
from .trace import ReplayCount, Trace, check_actions

LINGER_SECONDS = 0.3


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
        stage = self._stage()
        with stage.open():
            trace = self._shrunk(stage) if shrink else self._trace
            result = count_matches(stage, trace, attempts, enough=enough)
        if trace is self._trace:
            return replace(result, trace_path=self._path)
        folder = self._config.folder / self._config.trace_dir
        return replace(result, trace_path=save_trace(result.trace, folder))

    def shrink(self) -> Trace:
        """Return the shortest trace found that fails in the same way.

        That is the trace itself if its failure does not come back, or state outlives a reset.
        """
        stage = self._stage()
        with stage.open():
            return self._shrunk(stage)

    def _stage(self) -> Stage:
        return Stage(
            self._config,
            self._topology,
            self._on_event,
            build=self._build,
            refuse_stale=self._refuse_stale,
        )

    def _shrunk(self, stage: Stage) -> Trace:
        if self._trace.failure is None:
            raise ConfigError("The trace has no failure to shrink.")
        shrunk, _, note = shrink_on(stage, self._trace)
        if note:
            stage.emit(Event("shrink", note, level="warning"))
        return shrunk or self._trace


def save_trace(trace: Trace, folder: Path) -> Path:
    return trace.save(folder / f"compose-{trace.config.seed}-{trace.digest()[:12]}.json")


def count_matches(
    stage: Stage, trace: Trace, attempts: int, *, first: bool = False, enough: int | None = None
) -> ReplayResult:
    """Replay a trace. With `first`, the run that it records counts as the first attempt."""
    made = [Attempt("reproduced", trace)] if first else []
    while len(made) < attempts:
        if enough and len(made) >= enough and any(attempt.failure for attempt in made):
            break
        stage.emit(Event("replay", f"attempt {len(made) + 1}", len(made), attempts))
        try:
            made.append(_judge_attempt(trace, _play(stage, trace, trace.actions)))
        except StartupError as error:
            # Once the stack has been seen to start, this is damage left by an earlier attempt.
            if not stage.has_started:
                raise
            assert stage.run
            lost = stage.recorder.trace(stage.run, "replay", "error", str(error))
            made.append(Attempt("unsound", lost, lost.error))
    count = ReplayCount(len(made), sum(attempt.outcome == "reproduced" for attempt in made))
    return ReplayResult(replace(trace, replay=count), tuple(made))


def _judge_attempt(recorded: Trace, again: Trace) -> Attempt:
    if again.failure:
        same = recorded.failure and recorded.failure.signature == again.failure.signature
        return Attempt("reproduced" if same else "different", again)
    for before, now in zip(recorded.actions, again.actions, strict=False):
        if isinstance(now, Restore) and getattr(before, "landed", False) and not now.landed:
            why = f": {now.note}" if now.note else ""
            return Attempt("unsound", again, f"{now.target} did not land{why}")
    if not recorded.failure and (reason := why_unsound(again)):
        return Attempt("unsound", again, reason)
    return Attempt("clean", again)


class _StateLasts(Exception):
    pass


def shrink_on(stage: Stage, trace: Trace) -> tuple[Trace | None, bool, str]:
    """Return the shrunk trace if there is one, whether it was the first try, and any remark."""
    # A recovery that takes five times the slowest one seen is taken as stuck. The replays that
    # follow wait in full.
    assert trace.failure
    before = trace.actions[: trace.failure.action_index]
    slowest = max((a.seconds for a in before if isinstance(a, Start | Restore)), default=0)
    patience = None
    if trace.failure.kind == "readiness_timeout":
        patience = min(max(5 * slowest, 3.0), stage.config.startup_timeout)
    tries = 0

    def play(actions: Sequence[Action]) -> Trace:
        nonlocal tries
        tries += 1
        stage.emit(Event("shrink", f"try {tries}: {len(actions) - 1} actions"))
        result = _play(stage, trace, actions, patience)
        if lasting := result.stack.outliving:
            raise _StateLasts(lasting)
        return result

    try:
        if stage.run and (lasting := trace.stack.outliving):
            raise _StateLasts(lasting)
        shrunk = shrink(trace, play, stage.config.shrink_seconds)
    except _StateLasts as state:
        return (
            None,
            False,
            (
                f"Not shrunk: {state} outlives a reset, so a shorter trace might fail only on old "
                "damage. Take your own stack down first; for volumes, set fresh_volumes = true."
            ),
        )
    note = ""
    if not shrunk.finished:
        note = "Shrinking ran out of budget, so a shorter trace may exist. See shrink_seconds."
    elif shrunk.trace is None:
        note = "Not shrunk: the failure did not come back while shrinking."
    return shrunk.trace, shrunk.first_try and patience is None, note


def _play(
    stage: Stage, recorded: Trace, actions: Sequence[Action], patience: float | None = None
) -> Trace:
    linger = 0.0 if recorded.failure else LINGER_SECONDS
    if recorded.failure and recorded.failure.kind == "readiness_timeout":
        # A service may exit some time after its recovery. Watch for twice as long as that took.
        restore, last = recorded.actions[recorded.failure.action_index], recorded.actions[-1]
        linger = 1.0 + 2 * (last.at + last.seconds - restore.at - restore.seconds)
    run = stage.play(lambda _: actions, Options(linger=linger, patience=patience))
    return stage.recorder.trace(run, "replay")
