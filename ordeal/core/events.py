"""Progress, passed to `on_event=`. The library itself never prints."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Event:
    """One piece of news about work under way.

    Attributes:
        phase: The stage of the work, such as "explore", "shrink" or "search".
        message: One line for a person, with no secret in it.
        done: Units of this phase that are finished, if it can be counted.
        total: Units expected in all. It may change as the work goes on.
        level: "progress" is superseded by the next event; "note" and "warning" are worth keeping.
    """

    phase: str
    message: str
    done: int | None = None
    total: int | None = None
    level: Literal["progress", "note", "warning"] = "progress"

    def __str__(self) -> str:
        count = f" {self.done}/{self.total}" if self.done is not None and self.total else ""
        return f"[{self.phase}{count}] {self.message}"


OnEvent = Callable[[Event], object]


def ignore(event: Event) -> None:
    """The listener for callers who pass none."""
