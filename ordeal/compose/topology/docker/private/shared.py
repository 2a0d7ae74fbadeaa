"""What the copies of one stack have in common. It is worked out once, by the first."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..command import Compose
    from ..model import Model
    from .checkpoint import Checkpoint
    from .standins import Sources


@dataclass
class Shared:
    """Filled in as the first copy starts.

    Attributes:
        read: Compose, and what it made of the user's files.
        images: By service, the id of the image that every copy runs.
        alone: Whether something rules out a second copy.
        open_to_more: Whether the first copy has done all that the others rely on.
        able: Which image helper containers can be run from.
        jobs: Services that were seen to finish.
    """

    read: "tuple[Compose, Model] | None" = None
    images: dict[str, str] = field(default_factory=dict)
    sources: "Sources | None" = None
    checkpoint: "Checkpoint | None" = None
    alone: bool = False
    open_to_more: bool = False
    able: dict[tuple[str, ...], str | None] = field(default_factory=dict)
    jobs: set[str] = field(default_factory=set)
    tried_checkpoint: threading.Lock = field(default_factory=threading.Lock)
    closers: list[Callable[[], None]] = field(default_factory=list)

    def close(self) -> None:
        """Remove what was kept, and start from nothing if used again."""
        closers = self.closers
        vars(self).update(vars(Shared(alone=self.alone)))
        while closers:
            closers.pop()()
