"""What a comparison is for, beyond finding any one difference."""

from collections.abc import Callable
from dataclasses import dataclass

from .replay import Replay


@dataclass(frozen=True)
class Goal:
    """Attributes:
    deadline: When to stop, by `time.monotonic`. A witness found by then is still replayed.
    changed: For each side, the features of the changed statements. With them, the search favours
        inputs that run those, and ends sooner once they are well exercised or out of reach.
    accepted: Says whether a witness has been reviewed, in which case the search goes on.
    """

    deadline: float | None = None
    changed: tuple[frozenset[int], frozenset[int]] | None = None
    accepted: Callable[[Replay], bool] | None = None
