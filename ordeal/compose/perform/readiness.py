"""Waiting until the app is ready, and noticing a service that will never be."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from ...core.errors import ConfigError, HarnessError
from ...net.response import NoResponse, Response
from ..config import ComposeConfig
from ..history.entries import Casualty
from ..topology import Probes, StackFacts, Topology, Unit, UnitState
from ..topology.tasks import in_parallel
from .clock import Clock

# A gateway answers 404 for a moment before it learns its routes, so a wrong path gets this long.
_WRONG_PATH_SECONDS = 2.0
_MOMENT_FOR_A_JOB = 3.0
# While the app is not ready, listing its services more often would take CPU from their start.
_LOOK_SECONDS = 0.25
# Only so that a job which has become a server cannot hang a run for ever.
_LONGEST_JOB = 3600.0

Obstacle = Casualty | str | None


class StartupError(HarnessError):
    """The stack did not come up, or fell over with no fault to blame."""


@dataclass
class Readiness:
    """Watches one stack.

    Attributes:
        probe: Sends the health request, with a timeout in seconds.
        serving: Units that must not end even with code 0. Others may be one-shot jobs.
        checked: Once the stack has started, the units whose readiness can be known.
        answered: Those whose readiness has been known at some time.
    """

    config: ComposeConfig
    stack: Topology
    clock: Clock
    probe: Callable[[float], Response | NoResponse]
    serving: Collection[Unit] = ()
    checked: set[Unit] | None = None
    answered: set[Unit] = field(default_factory=set)

    def casualty(
        self, states: Mapping[Unit, UnitState] | None = None, down: Collection[Unit] = ()
    ) -> Casualty | None:
        """Return a service that has ended, other than those that we took `down`."""
        states = self.stack.states() if states is None else states
        nothing_left = all(state.phase in ("exited", "finished") for state in states.values())
        for phase in ("exited", "finished"):
            for unit, state in sorted(states.items()):
                must_run = phase == "exited" or nothing_left or unit in self.serving
                if state.phase == phase and must_run and unit not in down:
                    return Casualty(unit.service, state.exit_code)
        return None

    def wait(self, timeout: float, *, first: bool = False) -> Obstacle:
        """Return None once the app answers and every service passes its own check.

        After `timeout` seconds, return what stands in the way.
        """
        began, refused_since = self.clock.now(), None
        looked_at = began

        def look() -> Obstacle:
            nonlocal refused_since, looked_at
            left = timeout - (self.clock.now() - began)
            answer = self.probe(min(self.config.request_timeout, max(left, 0.25)))
            obstacle = self._objection(answer)
            if not (first and self._is_wrong_path(answer)):
                refused_since = None
            elif refused_since is None:
                refused_since = self.clock.now()
            elif self.clock.now() - refused_since >= min(_WRONG_PATH_SECONDS, timeout / 2):
                raise ConfigError(
                    f"compose.health_path is wrong: {obstacle}. "
                    "Name a path that answers 2xx without credentials, or leave it out."
                )
            now = self.clock.now()
            if obstacle and now - looked_at < _LOOK_SECONDS and now - began < timeout - 1:
                return obstacle
            looked_at = now
            states = self.stack.states() if obstacle else self._states_with_health()
            for unit, state in states.items():
                if state.phase == "restarting":
                    obstacle = f"{unit.service} keeps restarting (exit code {state.exit_code})"
                elif state.phase in ("paused", "isolated") and unit in self.serving:
                    obstacle = f"{unit.service} is {state.phase}"
                elif state.healthy is False and state.phase == "running":
                    obstacle = obstacle or f"{unit.service} fails its own health check"
            return self.casualty(states) or obstacle

        return self._until_clear(look, timeout)

    def wait_alone(self, unit: Unit, timeout: float, down: Collection[Unit]) -> Obstacle:
        """Wait for one service, and send nothing to the app."""

        def look() -> Obstacle:
            states = self.stack.states()
            if casualty := self.casualty(states, down):
                return casualty
            if states[unit].phase != "running":
                return f"{unit.service} is {states[unit].phase}"
            # While another service is down, this one's check may rightly fail.
            if not down and isinstance(self.stack, Probes) and self.stack.ready(unit) is False:
                return f"{unit.service} fails its own health check"
            return None

        return self._until_clear(look, timeout)

    def wait_for_jobs(self, jobs: Collection[str], timeout: float = _LONGEST_JOB) -> Obstacle:
        """Let one-shot jobs end, which the app's own readiness may know nothing of."""

        def look() -> Obstacle:
            states = self.stack.states()
            busy = (u for u in states if u.service in jobs and states[u].phase != "finished")
            return self.casualty(states) or next((f"{u} has not ended" for u in busy), None)

        return self._until_clear(look, timeout) if jobs else None

    def wait_for_likely_jobs(self, facts: StackFacts) -> Casualty | None:
        """Give a moment to what may be a job. Only time tells one from a quiet service."""
        obstacle = self.wait_for_jobs(self.likely_jobs(facts), _MOMENT_FOR_A_JOB)
        return obstacle if isinstance(obstacle, Casualty) else None

    def likely_jobs(self, facts: StackFacts) -> set[str]:
        """Return the running services that serve nothing and have no check of their own."""
        lasting = {*self.config.services, *facts.adopted, *facts.servers, facts.entry}
        if all(unit.service in lasting for unit in self.stack.states()):
            return set()
        return {
            unit.service
            for unit, state in self.stack.states(health=True).items()
            if unit.service not in lasting and state.healthy is None and state.phase == "running"
        }

    def finished_jobs(self) -> set[str]:
        return {u.service for u, state in self.stack.states().items() if state.phase == "finished"}

    def _states_with_health(self) -> Mapping[Unit, UnitState]:
        """Finding out that nothing is known of a service is dear, so that is done only once."""
        stack = self.stack
        if self.checked is None or not isinstance(stack, Probes):
            states = stack.states(health=True)
            self.answered |= {unit for unit, state in states.items() if state.healthy is not None}
            return states
        units = sorted(self.checked)
        answers = dict(zip(units, in_parallel(stack.ready, units), strict=True))
        return {u: replace(state, healthy=answers.get(u)) for u, state in stack.states().items()}

    def _until_clear(self, look: Callable[[], Obstacle], timeout: float) -> Obstacle:
        began = self.clock.now()
        while isinstance(obstacle := look(), str):
            if (waited := self.clock.now() - began) >= timeout:
                break
            self.clock.sleep(min(0.02 + waited / 25, 0.25))
        return obstacle

    def _objection(self, answer: Response | NoResponse) -> str | None:
        path = self.config.health_path
        if isinstance(answer, NoResponse):
            return f"{path or '/'} gives no answer: {answer.detail}"
        ready = 200 <= answer.status < 300 if path else answer.status < 500
        return None if ready else f"{path or '/'} answers {answer.status}"

    def _is_wrong_path(self, answer: Response | NoResponse) -> bool:
        return (
            self.config.health_path is not None
            and isinstance(answer, Response)
            and answer.status in (301, 302, 307, 308, 401, 403, 404, 405)
        )
