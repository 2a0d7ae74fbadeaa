"""Promises over many writes: `once`, and the `count`, `last` and `each` of `expect_history`.

An acknowledged write happened between its start and its end. A refused one never did. Any other
may have happened, at any time after it was sent.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..history.entries import Answer, Breach, History
from ..workload import templates
from .answers import shown

# Every `{unique}` looks like this, so it can be found inside a longer text.
UNIQUE_VALUE = re.compile(r"u0[0-9a-f]{12}q")


class Write(NamedTuple):
    """One send. `end` is infinite unless it was acknowledged."""

    start: float
    end: float
    unique: str
    refused: bool = False


class Sight(NamedTuple):
    """What a read showed."""

    start: float
    end: float
    value: object


def history_breaches(history: History, id: int, answer: Answer, now: float) -> Iterator[Breach]:
    """Yield the parts of `expect_history` that an answer, which ended at `now`, does not keep."""
    config, call = history.config, history.call(id)
    workload = config.workload
    for selector, value in answer.tallies.items():
        [(how, name)] = config.operations[call.name].expect_history[selector].items()
        shared = workload.shared(workload.ops[call.name], workload.ops[name])
        about = {key: answer.state[key] for key in shared}
        writes = [write for write in _writes(history, name, about) if write.start < now]
        sight = Sight(answer.sent_at, now, value)
        earlier = _last_sight(history, call.name, about, selector, answer.sent_at)
        promise, rule = _RULES[how]
        if objection := rule(writes, sight, earlier):
            yield Breach(
                f"history:{selector}",
                "broken_history",
                f"answer with {selector} {promise.format(name)}",
                f"{selector} is {shown(value)[:300]}, {objection}",
            )


def earlier_success(history: History, id: int, *, certain: bool) -> bool:
    """Whether a write was acknowledged, or else may have been, in a step before this one."""
    op = history.config.workload.ops[history.call(id).name]
    state = history.state(id)
    about = {name: state.get(name) for name in op.subjects or op.sends}
    kinds = ("ok",) if certain else ("ok", "unknown")
    return any(
        other < id and other in history.ended and history.ended[other].kind in kinds
        for other in history.about(op.name, about)
    )


def _writes(history: History, name: str, about: dict[str, object]) -> Iterator[Write]:
    for id in history.about(name, about):
        entry, answer = history.ended.get(id), history.answer(id)
        if not (entry and answer):
            yield Write(history.began.get(id, math.inf), math.inf, "")  # It is under way.
            continue
        for unique in answer.uniques[:-1]:
            yield Write(history.began[id], math.inf, unique)
        for unique in answer.uniques[-1:]:
            end = entry.at if entry.kind == "ok" else math.inf
            yield Write(answer.sent_at, end, unique, entry.kind == "fail")


def _last_sight(
    history: History, name: str, about: dict[str, object], selector: str, before: float
) -> Sight | None:
    """Return what the same read last showed. A write that was once seen has happened."""
    if history.config.operations[name].within:
        return None  # It may be behind, and then go back.
    for id in reversed(history.about(name, about)):
        answer = history.answer(id)
        if answer and selector in answer.tallies and history.ended[id].at < before:
            setting = history.settings[id]
            if not (setting.faults or history.call(id).tentative or history.steps[id].client):
                return Sight(answer.sent_at, history.ended[id].at, answer.tallies[selector])
    return None


def _count(writes: Sequence[Write], sight: Sight, earlier: Sight | None) -> str:
    least = sum(write.end < sight.start for write in writes)
    most = sum(not write.refused for write in writes)
    if earlier and (before := _number(earlier.value)) is not None and before <= most:
        since = sum(earlier.end < write.start and write.end < sight.start for write in writes)
        least = max(least, before + since)
    if (number := _number(sight.value)) is not None and least <= number <= most:
        return ""
    return f"not {least}" if least == most else f"not from {least} to {most}"


def _last(writes: Sequence[Write], sight: Sight, earlier: Sight | None) -> str:
    seen, before = _uniques(sight.value), _uniques(earlier.value) if earlier else Counter()
    # A write that ended before this moment has been replaced by another.
    replaced = max((write.start for write in writes if write.end < sight.start), default=None)
    if replaced is None and not any(write.unique in before for write in writes):
        refused = any(write.refused and write.unique in seen for write in writes)
        return "from a write that was refused" if refused else ""
    for write in writes:
        if write.unique in seen or not write.unique:
            if write.refused:
                return "from a write that was refused"
            overtaken = earlier and write.end < earlier.start and write.unique not in before
            end = min(write.end, earlier.end) if earlier and write.unique in before else write.end
            if end >= (replaced or 0.0) and not overtaken:
                return ""
    latest = max(writes, key=lambda write: write.start if write.end < sight.start else -1)
    return f"not the latest, {latest.unique}"


def _each(writes: Sequence[Write], sight: Sight, earlier: Sight | None) -> str:
    if not isinstance(sight.value, list):
        return "not a list"
    seen = Counter(unique for item in sight.value for unique in _uniques(item))
    before = _uniques(earlier.value) if earlier else Counter()
    sends = Counter(write.unique for write in writes if not write.refused)
    for write in writes:
        times = seen[write.unique]
        if times > sends[write.unique]:
            how = "though it was refused" if write.refused else f"{times} times"
            return f"which has {write.unique} {how}"
        if not times and (write.end < sight.start or write.unique in before):
            return f"which lacks {write.unique}"
    return ""


def _uniques(value: object) -> Counter[str]:
    text = templates.as_text(value) if isinstance(value, str | list | dict) else ""
    return Counter(UNIQUE_VALUE.findall(text.lower()))


def _number(value: object) -> int | None:
    """Return what a value counts. A list counts its items, and a command prints digits."""
    if isinstance(value, list):
        return len(value)
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,18}", value):
        return int(value)
    whole = isinstance(value, int | float) and not isinstance(value, bool) and value == int(value)
    return int(value) if whole and isinstance(value, int | float) else None


_RULES = {
    "count": ("= the number of {}", _count),
    "last": ("= what the last {} sent", _last),
    "each": ("holding what each {} sent, once", _each),
}
