"""Waiting until the app is ready, and noticing a service that will never be."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..core.errors import ConfigError, HarnessError
from ..net.http import NoResponse, Response
from .config import ComposeConfig
from .topology import StackFacts, Topology, Unit, UnitState

# A gateway answers 404 for a moment before it learns its routes, so a wrong path gets this long.
_WRONG_PATH_SECONDS = 2.0
_JOB_SECONDS = 3.0


class StartupError(HarnessError):
    """The stack did not come up, or fell over with no fault to blame."""


class Casualty(NamedTuple):
    """A service that is down, and that nothing will start again."""

    service: str
    exit_code: int | None

    def __str__(self) -> str:
        return f"{self.service} exited with code {self.exit_code}"


@dataclass
class Readiness:
    """Watches one stack.

    Attributes:
        probe: Sends the health request, with a timeout in seconds.
        serving: Units that must not end even with code 0. Others may be one-shot jobs.
    """

    config: ComposeConfig
    topology: Topology
    probe: Callable[[float], Response | NoResponse]
    serving: Collection[Unit] = ()

    def casualty(self, states: Mapping[Unit, UnitState] | None = None) -> Casualty | None:
        states = self.topology.states() if states is None else states
        nothing_left = all(state.phase in ("exited", "finished") for state in states.values())
        for phase in ("exited", "finished"):
            for unit, state in sorted(states.items()):
                if state.phase == phase and (
                    phase == "exited" or nothing_left or unit in self.serving
                ):
                    return Casualty(unit.service, state.exit_code)
        return None

    def wait(self, timeout: float, disrupted: Unit | None, *, first: bool) -> Casualty | str | None:
        """Return None once ready, or else what stands in the way after at most `timeout` seconds.

        The first time, every service must pass its own health check; later, the disrupted one.
        """
        began, refused_since = time.monotonic(), None
        while True:
            left = timeout - (time.monotonic() - began)
            answer = self.probe(min(self.config.request_timeout, max(left, 0.25)))
            obstacle = self._objection(answer)
            states = self.topology.states(health=obstacle is None)
            if casualty := self.casualty(states):
                return casualty
            for unit, state in states.items():
                if state.phase == "restarting":
                    obstacle = f"{unit.service} keeps restarting (exit code {state.exit_code})"
                elif unit == disrupted and state.phase != "running":
                    obstacle = f"{unit.service} is {state.phase}"
                elif state.healthy is False and (first or unit == disrupted):
                    obstacle = obstacle or f"{unit.service} fails its own health check"
            now = time.monotonic()
            if obstacle is None or now - began >= timeout:
                return obstacle
            if first and self._is_wrong_path(answer):
                refused_since = refused_since or now
                if now - refused_since >= min(_WRONG_PATH_SECONDS, timeout / 2):
                    raise ConfigError(
                        f"compose.health_path is wrong: {obstacle}. "
                        "Name a path that answers 2xx without credentials, or leave it out."
                    )
            else:
                refused_since = None
            time.sleep(min(0.01 + (now - began) / 25, 0.25))

    def wait_for_jobs(self, facts: StackFacts, jobs: set[Unit], *, learn: bool) -> Casualty | None:
        """Let one-shot jobs end, which the app's own readiness may know nothing of.

        Only time tells a job from a quiet service. With `learn`, each unit that could be either
        gets a moment, and those that end are added to `jobs`, which later starts wait for in full.
        """
        lasting = {*self.config.services, *facts.adopted, *facts.servers, facts.entry}
        waiting = set(jobs)
        if learn:
            states = self.topology.states(health=True)
            waiting = {u for u in states if u.service not in lasting and states[u].healthy is None}
        deadline = time.monotonic() + (_JOB_SECONDS if learn else self.config.startup_timeout)
        while waiting:
            states = self.topology.states()
            if casualty := self.casualty(states):
                return casualty
            jobs.update(unit for unit in waiting if states[unit].phase == "finished")
            waiting = {unit for unit in waiting if states[unit].phase != "finished"}
            if time.monotonic() >= deadline:
                break
            time.sleep(0.02 * bool(waiting))
        return None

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
