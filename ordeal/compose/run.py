"""A run while it is under way. Unlike a trace it holds raw values, so it never leaves memory."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..net.http import Response
from .actions import Action, rounded
from .failure import Failure
from .topology import StackFacts, Unit
from .trace import Healing


@dataclass(repr=False)
class Run:
    """What has happened on one fresh stack.

    Attributes:
        values: What each action captured, by the action's index.
        answers: The responses that the caller asked to keep, by index.
        units: What was running when the stack first became ready.
        excerpt: The start of the body that broke a promise.
    """

    actions: list[Action] = field(default_factory=list)
    values: dict[int, Mapping[str, object]] = field(default_factory=dict)
    answers: dict[int, Response] = field(default_factory=dict)
    units: Sequence[Unit] = ()
    facts: StackFacts = field(default_factory=StackFacts)
    failure: Failure | None = None
    healing: Healing | None = None
    excerpt: str = ""
    logs: dict[str, Sequence[str]] = field(default_factory=dict)
    began: float = field(default_factory=time.monotonic)

    def now(self) -> float:
        """Seconds since the stack was told to start."""
        return rounded(time.monotonic() - self.began)

    def since(self, moment: float) -> float:
        return rounded(self.now() - moment)
