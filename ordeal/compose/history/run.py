"""A history with its verdict and its evidence, still holding raw values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .entries import History
from .failure import Failure
from .steps import Step
from .v2 import Healing


@dataclass(repr=False)
class Run:
    """What happened on one fresh stack.

    Attributes:
        broken: By step, the promises that were broken, and `excused` those that were allowed to be.
        carried: By link, the protocol that it carried.
        logs: By service, each line after its time, if that is known.
        shown: If the steps were gone through several times, those of the round to record, each
            after its id in the history.
    """

    history: History
    failure: Failure | None = None
    broken: dict[int, tuple[str, ...]] = field(default_factory=dict)
    excused: dict[int, tuple[str, ...]] = field(default_factory=dict)
    healing: Healing | None = None
    carried: Mapping[str, str] = field(default_factory=dict)
    logs: dict[str, Sequence[tuple[float | None, str]]] = field(default_factory=dict)
    shown: Sequence[tuple[int, Step]] | None = None
