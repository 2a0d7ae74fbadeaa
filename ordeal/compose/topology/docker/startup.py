"""Starting containers side by side, each as soon as its `depends_on` allows."""

import threading
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ....core.errors import ConfigError, HarnessError
from ..tasks import Cancelled, in_parallel, wait_until
from . import health, hooks
from .command import Compose
from .engine import Engine
from .member import Member
from .model import COMPLETED, HEALTHY, STARTED, Model

# Database images first run a server for their own set-up, on which their usual checks pass. Compose
# is saved by its long interval; we look for a listening port, for this many seconds.
_SET_UP_SECONDS = 10.0
# A job takes as long as it takes. This only keeps one that never ends from hanging a run.
_JOB_SECONDS = 3600.0


@dataclass
class Startup:
    """One start of a stack. `timeout` is in seconds, for each thing that is waited for."""

    engine: Engine
    compose: Compose
    model: Model
    members: Sequence[Member]
    timeout: float
    cancel: threading.Event
    _reached: dict[tuple[Member, str], threading.Event] = field(default_factory=dict)

    def run(self, finishing: Collection[str] = ()) -> None:
        """Start them all. Also wait for the end of the jobs in `finishing`."""
        for member in self.members:
            waited_for = {other.service.needs.get(member.unit.service) for other in self.members}
            for condition in (STARTED, HEALTHY, COMPLETED):
                if condition == STARTED or condition in waited_for:
                    self._reached[member, condition] = threading.Event()
        in_parallel(self._reach, self._reached, cancel=self.cancel)
        for member in self.members:
            if member.unit.service in finishing:
                self._complete(member)

    def _reach(self, goal: tuple[Member, str]) -> None:
        member, condition = goal
        if condition == STARTED:
            for (other, needed), reached in self._reached.items():
                if member.service.needs.get(other.unit.service) == needed:
                    self._await(reached)
            self._start(member)
        else:
            self._await(self._reached[member, STARTED])
            waiting = [
                other
                for other in self.members
                if other.service.needs.get(member.unit.service) == condition
                and self.engine.status(other.id) != "running"
            ]
            try:
                if waiting:
                    (self._become_healthy if condition == HEALTHY else self._complete)(member)
            except HarnessError:
                if not all(each.service.can_do_without(member.unit.service) for each in waiting):
                    raise
        self._reached[goal].set()

    def _await(self, reached: threading.Event) -> None:
        while not reached.wait(0.05) and not self.cancel.is_set():
            continue
        if self.cancel.is_set():
            raise Cancelled

    def _start(self, member: Member) -> None:
        if member.finished:
            return
        if (
            not member.adopted and "pre_start" in member.service.data
        ):  # Containers of Compose's own.
            if member.unit.replica == 1:
                self.compose.start(member.unit.service)
            else:
                wait_until(lambda: self.engine.status(member.id) != "created", 600, self.cancel)
            return
        status = self.engine.status(member.id)
        if status == "created":
            hooks.copy_files_in(self.engine, self.compose.project, self.model, member)
        self.engine.start(member.id, str(member.unit))
        if status not in ("running", "paused"):
            hooks.run_hooks(self.engine, member, "post_start", self.cancel)

    def _complete(self, member: Member) -> None:
        def ended() -> bool:
            return self.engine.status(member.id) == "exited"

        if member.finished:
            return
        if not wait_until(ended, max(self.timeout, _JOB_SECONDS), self.cancel):
            raise self._failure(member, "is a one-shot job, and did not finish within an hour")
        if code := self.engine.inspect(member.id)["State"]["ExitCode"]:
            raise self._failure(member, f"is a one-shot job, and exited with code {code}")
        member.finished = True

    def _become_healthy(self, member: Member) -> None:
        if not health.check_of(member):
            raise ConfigError(
                f"A service waits for {member.unit.service!r} to be healthy, but that has no "
                "health check."
            )
        passing_since: list[float] = []

        def healthy() -> bool:
            state = self.engine.inspect(member.id)["State"]
            if state["Status"] == "exited":
                raise self._failure(member, f"exited with code {state['ExitCode']} at start")
            if member.probe.server:
                return bool(health.ready(self.engine, member, self.timeout, self.cancel))
            if (state.get("Health") or {}).get("Status") == "healthy":
                return True
            if not health.passes(self.engine, member, self.timeout, self.cancel):
                passing_since.clear()
                return False
            passing_since.append(time.monotonic())
            waited = passing_since[-1] - passing_since[0]
            patient = waited < min(_SET_UP_SECONDS, self.timeout / 3)
            return not (patient and health.still_private(self.engine, member))

        if not wait_until(healthy, self.timeout, self.cancel):
            raise self._failure(member, self._late("pass its health check"))

    def _late(self, what: str) -> str:
        return f"did not {what} within {self.timeout:g} s (compose.startup_timeout)"

    def _failure(self, member: Member, what: str) -> HarnessError:
        said = "".join(f"\n  {text}" for _, text in self.engine.logs(member.id, 15))
        said = self.compose.scrubber.scrub_output(said)
        last = f"Its last output:{said}" if said else "It printed nothing."
        return HarnessError(f"{str(member.unit)!r} {what}. {last}")
