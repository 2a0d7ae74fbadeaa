"""`linearizable()`: checks a history, splits it by key, and shares the budget among the keys."""

import math
import time
from collections import deque
from collections.abc import Hashable, Iterable
from numbers import Real

from ....core.errors import ConfigError, did_you_mean
from ....core.files import MIB
from ....report.words import count
from .history import Model, Op
from .key import KeyCheck
from .result import LinearizabilityResult
from .rules import BUILT_IN

# Places that one key may visit before the next has its turn, beyond a few for each operation.
_TURN = 2000
_NEARBY = 12


def linearizable(
    ops: Iterable[Op],
    model: str | Model = "register",
    *,
    max_time: float = 60.0,
    max_memory_mib: float = 1024,
) -> LinearizabilityResult:
    """Say whether the operations could have acted one at a time, each between its start and end.

    Args:
        ops: The history, in any order.
        model: "register", "strings", "counter", "set", or a `Model` of your own.
        max_time: Seconds for the search. If they run out first, the status is "error".
        max_memory_mib: The same for the memory that the search holds, which is estimated.

    Raises:
        ConfigError: The history is empty, or an operation does not fit the model.
    """
    for name, limit in (("max_time", max_time), ("max_memory_mib", max_memory_mib)):
        if not _is_number(limit) or not limit > 0:
            raise ConfigError(f"{name} is {limit!r}: expected a number above 0.")
    if not isinstance(model, Model) and (not isinstance(model, str) or model not in BUILT_IN):
        raise ConfigError(f"{model!r} is not a model. {did_you_mean(model, BUILT_IN)}")
    deadline = time.monotonic() + max_time
    history = list(ops)
    keys = _by_key(history)
    turns = deque(KeyCheck(history, indexes, model) for indexes in keys.values())
    first: Op | None = None
    gave_up, used = "", 0
    while turns and not gave_up:
        key = turns.popleft()
        used -= key.size
        for _ in range(_TURN + 4 * len(key.ops)):
            # A key that is explained beyond a known failure cannot hold the first one.
            if not next(key.steps, False) or (first and not _ends_before(key.stuck_at, first)):
                if key.finished and _ends_before(key.stuck_at, first):
                    first = key.stuck_at
                break
            if time.monotonic() > deadline:
                gave_up = f"max_time ({max_time:g} s) ran out"
            elif used + key.size > max_memory_mib * MIB:
                gave_up = f"max_memory_mib ({max_memory_mib:g}) ran out"
            if gave_up:
                gave_up += (
                    f" with {count(len(turns) + 1, 'key')} undecided" if len(keys) > 1 else ""
                )
                break
        else:
            used += key.size
            turns.append(key)
    if all(op.end is None for op in history):
        gave_up = "no operation was answered, so there is nothing to explain"
    return LinearizabilityResult(
        status="failed" if first else "error" if gave_up else "passed",
        model=model if isinstance(model, str) else "own",
        operations=len(history),
        unanswered=sum(op.end is None for op in history),
        keys=len(keys),
        unexplained=first,
        nearby=_nearby(first, [history[index] for index in keys[first.key]]) if first else (),
        reason=gave_up,
    )


def _by_key(history: list[Op]) -> dict[Hashable, list[int]]:
    if not history:
        raise ConfigError("The history is empty, so there is nothing to check.")
    keys: dict[Hashable, list[int]] = {}
    for index, op in enumerate(history):
        if not isinstance(op, Op):
            raise ConfigError(f"ops[{index}] is of type {type(op).__name__}: expected an Op.")
        if not _is_number(op.start) or not (op.end is None or _is_number(op.end)):
            raise ConfigError(
                f"ops[{index}], {op}: start and end must be given, as numbers. "
                "With no answer, set end=None."
            )
        if op.end is not None and op.end < op.start:
            raise ConfigError(f"ops[{index}], {op}: it ends at {op.end}, before {op.start}.")
        try:
            keys.setdefault(op.key, []).append(index)
        except TypeError:
            raise ConfigError(f"ops[{index}], {op}: its key must be hashable.") from None
    return keys


def _is_number(value: object) -> bool:
    return (type(value) in (int, float) or isinstance(value, Real)) and value == value


def _ends_before(op: Op | None, other: Op | None) -> bool:
    return op is not None and (other is None or _end(op) < _end(other))


def _end(op: Op) -> float:
    return math.inf if op.end is None else op.end


def _nearby(failed: Op, ops: list[Op]) -> tuple[Op, ...]:
    """Return an operation with the latest of those that could have come before it."""
    earlier = [op for op in ops if op.start <= _end(failed) and op is not failed]
    earlier.sort(key=lambda op: op.start if op.end is None else op.end)
    return tuple(sorted([*earlier[-_NEARBY:], failed], key=lambda op: op.start))
