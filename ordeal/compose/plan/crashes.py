"""Faults in mid-request: after each call of each write, its caller dies or its reply is lost."""

from collections.abc import Iterator
from functools import partial

from ..faults import FAULTS, Target
from ..history.steps import Event, Hold, Release, Restore
from ..workload.operations import Operation
from .ground import Ground
from .script import Script, Steps, Trial
from .survey import Survey, after_reply
from .window_writes import retry

# A quicker request is over before a kill can be aimed at it without a link.
_SLOW_SECONDS = 0.05
_MOST_POINTS = 12
_BLIND_SHARES = (0.5, 0.25, 0.75)


def crashes(ground: Ground, survey: Survey) -> Iterator[Trial]:
    kills = {t.service: t for t in ground.reaching if FAULTS[t.fault].sudden}
    dropping = {t.service for t in ground.reaching if FAULTS[t.fault].drops_replies}
    for op in (op for op in ground.writes if op.in_faults):
        points = survey.points[op.name]
        for hold in [point.hold for point in points if point.written][-_MOST_POINTS:]:
            for target in filter(None, map(kills.get, ground.callers(hold.link))):
                for turn in range(sum(unit.service == target.service for unit in ground.units)):
                    about = f"{target} in {op.name}"
                    yield Trial(about, partial(_at_call, op, hold, target, turn))
        for hold in [p.hold for p in points if p.writes and p.hold.link in dropping][
            -_MOST_POINTS:
        ]:
            about = f"losing a reply in {op.name}"
            yield Trial(about, partial(_at_call, op, after_reply(hold), None, 0))
        seconds, front = survey.seconds.get(op.name, 0.0), kills.get(ground.facts.entry)
        if front and not points and seconds >= _SLOW_SECONDS:
            for share in _BLIND_SHARES:
                yield Trial(f"{front} in {op.name}", partial(_blind, op, front, seconds * share))


def _at_call(op: Operation, hold: Hold, target: Target | None, turn: int, script: Script) -> Steps:
    if not (state := (yield from script.fresh(op))):
        return
    held = yield from script.step(hold)
    id = yield from script.send(op, state[0], client=1)
    if target:
        yield from script.inject(target, Event(held, "reached"), turn=turn)
        # A call that was delivered after its caller died would hide the crash.
        yield from script.step(Release(discard=True))
        yield from script.step(Restore(target))
    else:
        yield from script.step(Release(discard=True), Event(held, "reached"))
    yield from script.join(ready=not target)
    yield from script.read_back([id])
    yield from retry(script, [id])


def _blind(op: Operation, target: Target, wait: float, script: Script) -> Steps:
    if state := (yield from script.fresh(op)):
        id = yield from script.send(op, state[0], client=1)
        yield from script.inject(target, wait=wait)
        yield from script.step(Restore(target))
        yield from script.join()
        yield from script.read_back([id])
        yield from retry(script, [id])
