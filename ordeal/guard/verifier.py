"""Running guards with as few builds as they allow, and side by side where they share a stack."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ..compose import ComposeConfig, ReplayResult
from ..compose.attempts import count_matches, is_about_time
from ..compose.perform.harness import Harness
from ..compose.results.causes import circumstance
from ..core.errors import OrdealError
from ..core.events import OnEvent
from .behaviour import BehaviourGuard, check_behaviour
from .loading import Guard
from .recovery import RecoveryGuard
from .results import GuardResult, Outcome

_ROUNDS_A_BATCH = 4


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
        self._harness: Harness | None = None
        self._held = ExitStack()
        # Only the latest build is trusted, since two Compose files may give their images one tag.
        self._built: object = None
        self._unstartable: tuple[object, str] | None = None

    def run(self, guards: Sequence[Guard]) -> Iterator[GuardResult]:
        """Yield each result in turn. Where the machinery fails, that guard is inconclusive."""
        if calls := [guard for guard in guards if isinstance(guard, BehaviourGuard)]:
            yield from check_behaviour(calls, self._workspace)
        waiting = deque(guard for guard in guards if isinstance(guard, RecoveryGuard))
        while waiting:
            # The first guard of a stack runs alone, and so shows that the stack starts.
            yield self._recover(waiting.popleft())
            while batch := self._siblings(waiting):
                yield from self._together(batch)

    def _siblings(self, waiting: deque[RecoveryGuard]) -> list[tuple[RecoveryGuard, Harness]]:
        """Take the next guards that can use copies of the stack that is up."""
        harness, batch = self._harness, list[tuple[RecoveryGuard, Harness]]()
        while harness and waiting and len(batch) < _ROUNDS_A_BATCH * (harness.pool.size - 1):
            try:
                sibling = harness.sibling(waiting[0].trace.config)
            except OrdealError:  # It is reported when the guard runs alone.
                break
            if sibling is None:
                break
            batch.append((waiting.popleft(), sibling))
        return batch

    def _together(self, batch: list[tuple[RecoveryGuard, Harness]]) -> Iterator[GuardResult]:
        def run(pair: tuple[RecoveryGuard, Harness]) -> GuardResult | None:
            (guard, harness), began = pair, time.monotonic()
            try:
                enough = harness.config.replay_attempts
                replay = count_matches(harness, guard.trace, guard.required, enough=enough, width=1)
            except OrdealError:
                return None
            if replay.status == "error" or any(is_about_time(a.trace) for a in replay.attempts):
                return None  # Our own load may be to blame.
            return replace(_judge(guard, replay), seconds=time.monotonic() - began)

        for (guard, _), result in zip(batch, batch[0][1].each(run, batch), strict=True):
            yield self._recover(guard) if result is None else result

    def _recover(self, guard: RecoveryGuard) -> GuardResult:
        began = time.monotonic()
        try:
            result = _judge(guard, self._replay(guard))
        except OrdealError as error:
            reason = "\n".join([str(error), *getattr(error, "__notes__", ())])
            result = GuardResult(
                record=guard.record, outcome="inconclusive", required=guard.required, reason=reason
            )
        return replace(result, seconds=time.monotonic() - began)

    def close(self) -> None:
        """Take down whatever is still up. Safe to repeat."""
        self._harness = None
        self._held.close()

    def _replay(self, guard: RecoveryGuard) -> ReplayResult:
        config = guard.trace.config.replace(keep_running=False)
        # The same stack, asked in the same way whether it is ready.
        setup = {key: value for key, value in guard.trace.settings.items() if key != "requests"}
        if self._unstartable and self._unstartable[0] == (config.root, setup):
            raise OrdealError(self._unstartable[1])  # Rather than wait out startup_timeout again.
        harness = self._harness and self._harness.sibling(config)
        if harness is None:
            self.close()
        self._harness = None
        try:
            # An exception leaves through the harness, which takes it down and scrubs the message.
            with self._held.pop_all() as held:
                if harness is None:
                    build, self._built = self._built != _build_inputs(config), None
                    harness = Harness(config, None, self._on_event, build=build, refuse_stale=True)
                    held.enter_context(harness.open())
                replay = count_matches(
                    harness, guard.trace, guard.required, enough=config.replay_attempts
                )
                self._harness, self._held, self._built = (
                    harness,
                    held.pop_all(),
                    _build_inputs(config),
                )
        except OrdealError as error:
            if harness and not harness.has_started:
                self._unstartable = (config.root, setup), str(error)
            raise
        _refuse_old_state(replay)
        return replay


def _refuse_old_state(replay: ReplayResult) -> None:
    """Old data can hide a bug, so a clean run on it is no green."""
    state = next((s for attempt in replay.attempts if (s := attempt.trace.stack.outliving)), "")
    if state and replay.status == "passed" and not replay.trace.config.fresh_volumes:
        raise OrdealError(
            f"Every attempt was clean, but old data may be hiding the bug: {state} outlives a "
            "reset. Run the guard on a private copy, without fresh_volumes = false."
        )


def _build_inputs(config: ComposeConfig) -> tuple[object, ...]:
    names = ("root", "file", "project_name", "profiles", "env_file", "fresh_volumes")
    return bool(config.processes), *(getattr(config, name) for name in names)


def _judge(guard: RecoveryGuard, replay: ReplayResult) -> GuardResult:
    outcome: Outcome = "clean"
    reason = ""
    if decisive := replay.decisive:
        outcome = "inconclusive" if decisive.outcome == "unsound" else decisive.outcome
        failure = decisive.failure
        reason = failure.message + circumstance(decisive.trace) if failure else decisive.reason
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
