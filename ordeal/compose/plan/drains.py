"""A graceful stop while a request is under way, and replicas restarted under steady traffic."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from ..check.promises import ACCEPTED_AFTER
from ..faults import FAULTS, Target
from ..history.steps import Event, Hold, Release, Restore
from ..workload.operations import Operation
from .ground import Ground, rank
from .script import Script, Steps, Trial
from .survey import Survey

# A service that does not wait for its requests has exited by now.
_SECONDS_TO_EXIT = 1.0
_MOST_OPERATIONS = 6
_LEAD_SECONDS = 0.1


def drains(ground: Ground, survey: Survey) -> Iterator[Trial]:
    stops = {t.service: t for t in ground.reaching if FAULTS[t.fault].graceful}
    ops = [op for op in ground.ops if op.in_faults and (op.reads or op in ground.writes)]
    ops.sort(key=lambda op: -round(survey.seconds.get(op.name, 0.0), 1))
    for service in (name for name in ground.config.drain if name in stops):
        target, replicas = stops[service], sum(unit.service == service for unit in ground.units)
        for op in ops[:_MOST_OPERATIONS]:
            about = f"{target} in {op.name}"
            holds = (point.hold for point in survey.points[op.name])
            if hold := next((h for h in holds if service in ground.callers(h.link)), None):
                for turn in range(replicas):
                    yield Trial(about, partial(_held, op, hold, target, turn))
            seconds = survey.seconds.get(op.name, 0.0)
            if seconds > 2 * ACCEPTED_AFTER and service == ground.facts.entry:
                yield Trial(about, partial(_slow, op, target, seconds / 2))
        if reads := [op for op in ops if op.reads]:
            yield Trial(f"{target} under traffic", partial(_rolling, reads[0], target))


def rolling_restarts(ground: Ground) -> Iterator[Trial]:
    replicas = Counter(unit.service for unit in ground.units)
    reads = [op for op in sorted(ground.ops, key=rank) if op.reads and op.in_faults]
    gentlest = {target.service: target for target in ground.restarts}
    gentlest |= {t.service: t for t in ground.restarts if FAULTS[t.fault].graceful}
    for service, target in gentlest.items():
        several = replicas[str(service)] > 1 or service in ground.config.survives
        if reads and several and service not in ground.config.drain:
            yield Trial(f"{target} under traffic", partial(_rolling, reads[0], target))


def _held(op: Operation, hold: Hold, target: Target, turn: int, script: Script) -> Steps:
    if not (state := (yield from script.fresh(op))):
        return
    held = yield from script.step(hold)
    timeout = script.config.request_timeout + _SECONDS_TO_EXIT
    id = yield from script.send(op, state[0], client=1, timeout=timeout)
    stop = yield from script.inject(target, Event(held, "reached"), turn=turn, client=2)
    yield from script.step(Release(), Event(stop, "ended", _SECONDS_TO_EXIT))
    yield from script.step(Restore(target), Event(id, "ended"))
    yield from script.join()
    yield from script.read_back([id])


def _slow(op: Operation, target: Target, wait: float, script: Script) -> Steps:
    if state := (yield from script.fresh(op)):
        id = yield from script.send(op, state[0], client=1)
        yield from script.inject(target, wait=wait)
        yield from script.step(Restore(target), Event(id, "ended"))
        yield from script.join()
        yield from script.read_back([id])


def _rolling(op: Operation, target: Target, script: Script) -> Steps:
    if (yield from script.prepare(op)):
        uses, drained = script.scenario.latest(op), target.service in script.config.drain
        excused = script.is_entry(target.service, op) and not drained
        yield from script.send(op, uses, client=1, stream=True, tentative=excused)
        for turn, _ in enumerate(script.replicas(target.service)):
            yield from script.inject(target, turn=turn, wait=_LEAD_SECONDS)
            yield from script.step(Restore(target, rest=_LEAD_SECONDS))
        yield from script.join()
        yield from script.send(op, uses)
