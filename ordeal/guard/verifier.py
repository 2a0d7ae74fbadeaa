"""Running guards one after another, with as few builds and stacks as they allow."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from ..compose import ComposeConfig, ReplayResult
from ..compose.replay import count_matches
from ..compose.stage import Stage
from ..compose.story import cause
from ..core.errors import OrdealError
from ..core.events import OnEvent
from .behaviour import BehaviourGuard, check_behaviour
from .loading import Guard
from .recovery import RecoveryGuard
from .results import GuardResult, Outcome


def in_running_order(guards: Iterable[Guard]) -> list[Guard]:
    """Put side by side the guards that can share a build, and within those a stack."""

    def stack(guard: Guard) -> str:
        if isinstance(guard, BehaviourGuard):
            return ""  # These are quick, so they come first.
        config = guard.trace.config
        details = config.processes, config.base_url, config.services, config.fault_names
        return repr((_build_inputs(config), details, config.links, config.startup_timeout))

    return sorted(guards, key=stack)


class Verifier:
    """Keeps a guard's stack for the next guard, until `close()`. Every attempt has it reset."""

    def __init__(self, workspace: Path, on_event: OnEvent) -> None:
        self._workspace, self._on_event = workspace, on_event
        self._stage: Stage | None = None
        self._held = ExitStack()
        # Only the latest build is trusted, since two Compose files may give their images one tag.
        self._built: object = None
        self._unstartable: tuple[object, str] | None = None

    def run(self, guards: Sequence[Guard]) -> Iterator[GuardResult]:
        """Yield each result in turn. Where the machinery fails, that guard is inconclusive."""
        if calls := [guard for guard in guards if isinstance(guard, BehaviourGuard)]:
            yield from check_behaviour(calls, self._workspace)
        yield from (self._recover(guard) for guard in guards if isinstance(guard, RecoveryGuard))

    def _recover(self, guard: RecoveryGuard) -> GuardResult:
        began = time.monotonic()
        try:
            with _no_bytecode():
                result = _judge(guard, self._replay(guard))
        except OrdealError as error:
            reason = "\n".join([str(error), *getattr(error, "__notes__", ())])
            result = GuardResult(
                record=guard.record, outcome="inconclusive", required=guard.required, reason=reason
            )
        return replace(result, seconds=time.monotonic() - began)

    def close(self) -> None:
        """Take down whatever is still up. Safe to repeat."""
        self._stage = None
        self._held.close()

    def _replay(self, guard: RecoveryGuard) -> ReplayResult:
        config = guard.trace.config.replace(keep_running=False)
        # The same stack, asked in the same way whether it is ready.
        setup = {key: value for key, value in guard.trace.settings.items() if key != "requests"}
        if self._unstartable and self._unstartable[0] == (config.root, setup):
            raise OrdealError(self._unstartable[1])  # Rather than wait out startup_timeout again.
        if self._stage and not self._stage.recast(config):
            self.close()
        stage, self._stage = self._stage, None
        try:
            # An exception leaves through the stage, which takes it down and scrubs the message.
            with self._held.pop_all() as held:
                if stage is None:
                    build, self._built = self._built != _build_inputs(config), None
                    stage = Stage(config, None, self._on_event, build=build, refuse_stale=True)
                    held.enter_context(stage.open())
                replay = count_matches(
                    stage, guard.trace, guard.required, enough=config.replay_attempts
                )
                self._stage, self._held, self._built = stage, held.pop_all(), _build_inputs(config)
        except OrdealError as error:
            if stage and not stage.has_started and not (stage.run and stage.run.actions):
                self._unstartable = (config.root, setup), str(error)
            raise
        return replay


def _build_inputs(config: ComposeConfig) -> tuple[object, ...]:
    names = ("root", "file", "project_name", "profiles", "env_file", "fresh_volumes")
    return bool(config.processes), *(getattr(config, name) for name in names)


def _judge(guard: RecoveryGuard, replay: ReplayResult) -> GuardResult:
    outcome: Outcome = "clean"
    reason = ""
    if telling := replay.telling:
        outcome = "inconclusive" if telling.outcome == "unsound" else telling.outcome
        failure = telling.failure
        reason = failure.message + cause(telling.trace) if failure else telling.reason
    return GuardResult(
        record=guard.record,
        outcome=outcome,
        required=guard.required,
        reason=reason,
        attempted=replay.attempted,
        reproduced=replay.reproduced,
        clean=replay.clean,
        replay=replay,
    )


@contextmanager
def _no_bytecode() -> Iterator[None]:
    """A check may import more of the workspace when it is called, and we write nothing there."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before
