"""Results that are not the caller's alone."""

from itertools import islice
from typing import Any

from .caller import Watched
from .snapshot import attributes
from .state import State

REPEATED = "one row several times over"
MUTABLE = (list, dict, set)


def shared_with(result: Any, watched: Watched, state: State) -> str:
    """Say what else would change, if the caller changed a result."""
    for label, _, held in watched:
        if held() is result:
            return f"its {label} itself"
        if label == "state" and any(part is result for part in attributes(held()).values()):
            return "a part of its state"
    if label := state.label_of(result):
        return f"the {label} itself"
    first = islice(result.values() if type(result) is dict else result, 8)
    rows = [id(row) for row in first if type(row) in MUTABLE]
    return REPEATED if len(set(rows)) < len(rows) else ""
