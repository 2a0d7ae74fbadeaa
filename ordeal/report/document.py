"""What an engine says about a result, with no format chosen yet.

Every string here is plain text, and may come from a service or from compared code. Escaping it is
the renderer's job.
"""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

Tone = Literal["good", "bad", "warn", "plain"]


@dataclass(frozen=True, slots=True)
class Heading:
    text: str


@dataclass(frozen=True, slots=True)
class Text:
    """A paragraph."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True)
class Items:
    """A list. Numbered ones count from `start`."""

    items: tuple[Text, ...]
    numbered: bool = False
    start: int = 1


@dataclass(frozen=True, slots=True)
class Facts:
    """Labels with their values."""

    pairs: tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Code:
    """Text whose layout matters, never wrapped: a command, a call, log lines."""

    text: str
    title: str = ""


@dataclass(frozen=True, slots=True)
class SideBySide:
    left: Code
    right: Code


@dataclass(frozen=True, slots=True)
class Table:
    """Rows, the most important first. Text and Markdown show only the first `brief` of them."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str | Text, ...], ...]
    brief: int | None = None


@dataclass(frozen=True, slots=True)
class DiffLine:
    """A line that was removed, added or kept. `number` is 0 for a break between two hunks."""

    sign: Literal["-", "+", " "]
    number: int
    text: str
    mark: Text = Text("")


@dataclass(frozen=True, slots=True)
class Diff:
    """The changes to one file, with a word beside each line."""

    title: str
    lines: tuple[DiffLine, ...]


# A trace may give a million of these, and a dataclass takes several times as long to build.
class Span(Struct, frozen=True, gc=False):
    """A stretch of a lane, in seconds. One with `end == start` is a point."""

    start: float
    end: float
    label: str
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True)
class Lane:
    name: str
    spans: tuple[Span, ...]


@dataclass(frozen=True, slots=True)
class Timeline:
    """Lanes over one time axis, drawn on pages only. Spans that overlap in a lane are stacked.

    Attributes:
        windows: Shaded across all the lanes.
        focus: The time that zooming goes to. By default that of the last "bad" span.
        view: Draw only this stretch of time.
    """

    lanes: tuple[Lane, ...]
    windows: tuple[Span, ...] = ()
    focus: float | None = None
    view: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class Folded:
    """Blocks that the reader opens by their title. A terminal shows only the title."""

    title: str
    blocks: tuple["Block", ...]


@dataclass(frozen=True, slots=True)
class PageOnly:
    """Blocks too large for a terminal or a comment."""

    blocks: tuple["Block", ...]


Block = (
    Heading | Text | Items | Facts | Code | SideBySide | Table | Diff | Timeline | Folded | PageOnly
)


@dataclass(frozen=True, slots=True)
class Case:
    """One test case in a JUnit file."""

    name: str
    outcome: Literal["passed", "failed", "error", "skipped"]
    message: str = ""
    detail: str = ""
    seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class Document:
    """A report.

    Attributes:
        title: What was examined. It names a page or a JUnit suite; plain text leaves it out.
        verdict: The first line, which states the outcome.
        tone: "good" for green, "bad" for a finding, "warn" for no sound claim.
        cases: For JUnit. Without any, the verdict is the only case.
    """

    title: str
    verdict: str
    tone: Tone
    blocks: tuple[Block, ...] = ()
    cases: tuple[Case, ...] = ()
