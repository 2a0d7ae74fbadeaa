"""A timeline as markup. Its size depends on the lanes, and not on how many spans they hold."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .document import Span, Timeline, Tone
from .html_text import escape_line, more
from .limits import head

MAX_LANES = 100
_MARKS = 6_000  # For all lanes together. A lane with more than its share is drawn in bins.
_MOST_BINS = 1_000
_MOST_CALLOUTS = 3
_MOST_NAMED_BESIDE = 16  # In a crowd, a label beside one mark reads as a span of its own.
_MOST_LEVELS = 6
_MOST_STACKED = 200
_MOST_LISTED = 200
_ZOOMS = (1, 4, 16)
_LONGEST_LABEL = 200
_LAYERS: dict[Tone, int] = {"plain": 0, "good": 1, "warn": 2, "bad": 3}
_ZOOM = "".join(
    f'<label><input type="radio" name="zoom" value="{times}"{" checked" * (times == 1)}>'
    f"{times}&times;</label>"
    for times in _ZOOMS
)


@dataclass(slots=True)
class _Mark:
    """One span, or several of one tone that start in the same bin."""

    first: Span
    start: float
    end: float
    count: int = 1


@dataclass(frozen=True, slots=True)
class _Axis:
    start: float
    length: float

    def percent(self, seconds: float) -> float:
        return (seconds - self.start) / self.length * 100

    def place(self, start: float, end: float) -> str:
        left = self.percent(start)
        return f'style="left:{left:.3f}%;width:{self.percent(end) - left:.3f}%"'

    def ticks(self, about: int) -> Iterator[tuple[int, float]]:
        """Yield round times, each with its number of steps from zero."""
        unit = 10 ** math.floor(math.log10(self.length / about))
        step = next(unit * m for m in (1, 2, 5, 10, 20) if self.length / (unit * m) <= about)
        for number in range(
            math.ceil(self.start / step), math.floor((self.start + self.length) / step) + 1
        ):
            yield number, number * step


def draw_timeline(timeline: Timeline) -> str:
    lanes, hidden = head(timeline.lanes, MAX_LANES)
    given = (timeline.windows, *(lane.spans for lane in lanes))
    groups = [_drawable(spans, timeline.view) for spans in given]
    if not any(groups):
        return ""
    start = min(min([span.start for span in spans]) for spans in groups if spans)
    end = max(max([max(s.start, s.end) for s in spans]) for spans in groups if spans)
    axis = _Axis(start, max(end - start, abs(end) / 1e9, 0.001) * 1.01)
    bins = min(_MARKS // len(groups), _MOST_BINS)
    windows, *tracks = (_marks(spans, axis, bins) for spans in groups)

    rows = [_row("", _spans(level, axis), "o-windows") for level in _levels(windows, axis) if level]
    rows += [_lane(lane.name, marks, axis) for lane, marks in zip(lanes, tracks, strict=True)]
    rows.append(_row("", _ticks(axis), "o-axis"))
    shades = "".join(
        f'<i class="o-{m.first.tone}" {axis.place(m.start, m.end)}></i>' for m in windows
    )
    shades += _focus(timeline.focus, tracks, axis)
    note, crowded = "Point at a mark for its details.", any(len(spans) > bins for spans in groups)
    if crowded:
        note = (
            f"{sum(map(len, groups)):,} spans: those of one colour that start within the same "
            f"{axis.length / bins:.3g} s are drawn as one."
        )
    # The form gives each timeline's zoom buttons a scope of their own.
    return (
        f'<form class="o-timeline"><div class="o-scroll" tabindex="0"><div class="o-plot">'
        f'<div class="o-shades">{shades}</div>\n{"".join(rows)}</div></div>'
        f'<div class="o-tools"><span>{note}</span><span class="o-zoom">{_ZOOM}</span></div>'
        f"{'' if crowded else _listing(['', *(lane.name for lane in lanes)], [windows, *tracks])}"
        f"</form>{more(hidden, 'lane')}"
    )


def _focus(seconds: float | None, tracks: list[list[_Mark]], axis: _Axis) -> str:
    """Mark the place that the style sheet scrolls to when the zoom changes."""
    if seconds is None:
        failures = (mark for marks in tracks for mark in marks if mark.first.tone == "bad")
        seconds = max((mark.start for mark in failures), default=math.nan)
    at = axis.percent(seconds)
    return f'<u class="o-focus" style="left:{at:.3f}%"></u>' if 0 <= at <= 100 else ""


def _listing(names: list[str], tracks: list[list[_Mark]]) -> str:
    """Spell out every mark: a narrow one has no room for its label, and a phone no pointer."""
    if sum(map(len, tracks)) > _MOST_LISTED:
        return ""
    named = [(mark, name) for name, marks in zip(names, tracks, strict=True) for mark in marks]
    lines = "".join(
        f"<div><time>{_when(mark)}</time> <b>{escape_line(name)}</b> "
        f'<span class="o-{mark.first.tone}">{escape_line(mark.first.label)}</span></div>'
        for mark, name in sorted(named, key=lambda pair: pair[0].start)
    )
    return f'<details class="o-listing"><summary>As a list</summary>{lines}</details>'


def _drawable(spans: Sequence[Span], view: tuple[float, float] | None) -> list[Span]:
    finite = [span for span in spans if math.isfinite(span.start + span.end)]
    if view is None:
        return finite
    return [
        Span(max(span.start, view[0]), min(span.end, view[1]), span.label, span.tone)
        for span in finite
        if span.start <= view[1] and span.end >= view[0]
    ]


def _levels(marks: list[_Mark], axis: _Axis) -> list[list[_Mark]]:
    """Share a lane's marks among rows, so that none covers another. A few get room for labels."""
    if len(marks) > _MOST_STACKED:
        return [marks]
    room = axis.length / 6 if len(marks) <= _MOST_NAMED_BESIDE else 0
    levels: list[list[_Mark]] = [[]]
    ends = [-math.inf]
    for mark in sorted(marks, key=lambda mark: mark.start):
        # Times are rounded, so spans that only touch may seem to overlap a little.
        free = [number for number, end in enumerate(ends) if end <= mark.start + axis.length / 2000]
        if not free and len(levels) < _MOST_LEVELS:
            levels.append([])
            ends.append(-math.inf)
        number = free[0] if free else ends.index(min(ends))
        levels[number].append(mark)
        ends[number] = max(ends[number], mark.end, mark.start + room)
    return [sorted(level, key=_drawing_order) for level in levels]


def _drawing_order(mark: _Mark) -> tuple[int, float]:
    return _LAYERS[mark.first.tone], mark.start


def _marks(spans: list[Span], axis: _Axis, bins: int) -> list[_Mark]:
    """Return marks in drawing order: failures go on top, so that no crowd can hide one."""
    crowded, scale = len(spans) > bins, bins / axis.length
    marks: dict[tuple[Tone, int], _Mark] = {}
    for number, span in enumerate(spans):
        key = span.tone, int((span.start - axis.start) * scale) if crowded else number
        mark = marks.get(key)
        if mark is None:
            marks[key] = _Mark(span, span.start, max(span.start, span.end))
            continue
        mark.count += 1
        if span.start < mark.start:
            mark.start = span.start
        if span.end > mark.end:
            mark.end = span.end
    return sorted(marks.values(), key=_drawing_order)


def _label(mark: _Mark) -> str:
    label = mark.first.label
    label = label if len(label) <= _LONGEST_LABEL else f"{label[:_LONGEST_LABEL]}..."
    return escape_line(label) + (f" and {mark.count - 1:,} more" if mark.count > 1 else "")


def _spans(marks: list[_Mark], axis: _Axis, named: Sequence[_Mark] = ()) -> str:
    """Draw marks, each labelled inside itself or in the gap after it, whichever has more room."""
    starts = [*sorted(mark.start for mark in marks), axis.start + axis.length]
    parts = []
    for mark in marks:
        label, width = _label(mark), mark.end - mark.start
        gap = starts[bisect_right(starts, mark.start, hi=len(marks))] - mark.end
        if len(marks) > _MOST_NAMED_BESIDE:
            gap = 0
        inside = ""
        # Even at full zoom a narrower place has no room for a word.
        if max(width, gap) > axis.length / 400 and mark not in named:
            if width >= min(gap, axis.length / 10):
                inside = f"<span>{label}</span>"
            else:
                place = axis.place(mark.end, mark.end + gap)
                tone = mark.first.tone
                parts.append(f'<div class="o-after o-{tone}" {place}><span>{label}</span></div>')
        parts.append(
            f'<div class="o-span o-{mark.first.tone}{" o-point" * (not width)}" '
            f'{axis.place(mark.start, mark.end)} title="{label} ({_when(mark)})">{inside}</div>'
        )
    return "".join(parts)


def _lane(name: str, marks: list[_Mark], axis: _Axis) -> str:
    """Draw a lane. Failures that are few, and too brief to hold a label, are named under it."""
    failures = [mark for mark in marks if mark.first.tone == "bad"]
    failures = failures if len(failures) <= _MOST_CALLOUTS else []
    named = [mark for mark in failures if mark.end - mark.start < axis.length / 5]
    rows = [
        _row("" if number else escape_line(name), _spans(level, axis, named), "o-lane")
        for number, level in enumerate(_levels(marks, axis))
    ]
    for mark in failures:
        at = axis.percent((mark.start + mark.end) / 2)
        side, gap = ("left", at) if at < 50 else ("right", 100 - at)
        text = f'<b class="o-from-{side}" style="margin-{side}:{gap:.3f}%">{_label(mark)}</b>'
        rows.append(_row("", text, "o-callout o-bad" + ("" if mark in named else " o-on-phones")))
    return "".join(rows)


def _ticks(axis: _Axis) -> str:
    """Return one set of ticks for each zoom. The style sheet shows the one that applies."""
    return "".join(
        f'<div class="o-ticks-{times}">'
        + "".join(
            f'<span{" data-odd" * (number % 2)} style="left:{axis.percent(at):.3f}%">'
            f"{_time(at)}</span>"
            for number, at in axis.ticks(10 * times)
            if axis.percent(at) < 100 - 3 / times
        )
        + "</div>"
        for times in _ZOOMS
    )


def _when(mark: _Mark) -> str:
    return _time(mark.start) + (f" to {_time(mark.end)}" if mark.end > mark.start else "")


def _time(seconds: float) -> str:
    return f"{seconds:,.4f}".rstrip("0").rstrip(".") + " s"


def _row(name: str, track: str, kind: str) -> str:
    return (
        f'<div class="o-row {kind}"><div class="o-name">{name}</div>'
        f'<div class="o-track">{track}</div></div>\n'
    )
