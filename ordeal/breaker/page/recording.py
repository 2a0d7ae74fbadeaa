"""One run in the form that the page draws. Its size is bounded, however long the run."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from ...report.words import count
from ..config.values import millis, show
from ..simulate.causes import judged_on
from ..simulate.fates import fate, is_foregone
from ..simulate.figures import begin
from ..simulate.machine import Change
from ..simulate.run import STATE_TONES, Run
from ..simulate.simulation import calls_before
from ..simulate.windows import FAILED, IGNORED, SLOW

_FEWEST_SLICES, _MOST_SLICES = 60, 120
# A longer history keeps its two ends, and the middle is drawn as one stretch.
_CHANGES_KEPT = 80

_COUNTS_AS = {
    0: "counts as a success",
    FAILED: "counts as a failure",
    SLOW: "counts as slow",
    FAILED | SLOW: "counts as a failure, and as slow",
    IGNORED: "is ignored",
}
_ENDINGS = {
    "success": "succeeds",
    "http_5xx": "gets a 503",
    "timeout": "times out",
    "refused": "is refused",
}

Moment = tuple[float, str, str]


def calls_drawn(run: Run) -> list[tuple[int, ...]]:
    """Play a run in equal slices of time: the peak in flight, and calls permitted and rejected.

    Each comes as a figure, the number of slices that have it, the next figure, and so on.
    """
    simulation, duration = begin(run.config, run.traffic, run.outage), millis(run.traffic.duration)
    slices = min(max(len(run.traffic.ticks), _FEWEST_SLICES), _MOST_SLICES)
    peaks, permitted, rejected = [], [0], [0]
    for number in range(1, slices + 1):
        simulation.peak = simulation.in_flight
        simulation.advance(duration * number // slices)
        peaks.append(simulation.peak)
        permitted.append(simulation.permitted)
        rejected.append(simulation.rejected)
    added = ([now - then for then, now in pairwise(totals)] for totals in (permitted, rejected))
    return [
        tuple(part for figure, same in groupby(row) for part in (figure, len(list(same))))
        for row in (peaks, *added)
    ]


def _kept(run: Run) -> Iterator[tuple[Change, bool, int]]:
    """Yield each change to show, whether probes decided it, and how many after it are left out."""
    changes, half = run.changes, _CHANGES_KEPT // 2
    hidden = max(0, len(changes) - _CHANGES_KEPT)
    for index in (*range(min(half, len(changes))), *range(half + hidden, len(changes))):
        probes = (changes[index - 1].state if index else run.first_state) == "half_open"
        yield changes[index], probes, hidden if index == half - 1 else 0


def states(run: Run) -> Iterator[tuple[float, str]]:
    yield 0, run.first_state
    for change, _, hidden in _kept(run):
        yield change.at / 1000, "cycling" if hidden else change.state


def moments(run: Run) -> list[Moment]:
    """Return what happens, in order."""
    return sorted(_moments(run), key=lambda moment: moment[0])


def _moments(run: Run) -> Iterator[Moment]:
    config, traffic, outage = run.config, run.traffic, run.outage
    edges = [
        (outage.start, f"The outage starts: {outage.name(traffic)}.", "warn"),
        *_first_result(run),
        (outage.end, "The dependency recovers.", "good"),
    ]
    yield from (moment for moment in edges if moment[0] <= traffic.duration)
    for change, probes, hidden in _kept(run):
        if change.state == "half_open":
            text = f"Half-open: {count(config.half_open_probes, 'probe')} may pass."
        else:
            late = f" ({change.late:,} of them sent before it opened)" if change.late else ""
            verb = "Closes" if change.state == "closed" else "Opens again" if probes else "Opens"
            text = f"{verb}: {judged_on(change, config, probes=probes)}{late}."
        more = f" {count(hidden, 'further change')} are left out here." if hidden else ""
        yield change.at / 1000, text + more, STATE_TONES[change.state]
    yield traffic.duration, f"The run ends: the breaker {run.story}.", "plain"


def _first_result(run: Run) -> Iterator[Moment]:
    alike = run.outage.share == 1 and is_foregone(run.traffic, run.outage)
    if not (alike and run.spoilt and run.requests_in_outage) or run.config.one_at_a_time:
        return
    ticks, faulty = run.traffic.ticks, fate(run.config, run.traffic, run.outage)
    ends = ticks[calls_before(ticks, millis(run.outage.start))] + faulty.latency
    if not run.changes or run.changes[0].at >= ends:
        text = (
            f"The first call {_ENDINGS[faulty.outcome]} after {show(faulty.latency / 1000)}, and "
            f"{_COUNTS_AS[faulty.mark]}."
        )
        yield ends / 1000, text, "plain" if faulty.harmful else "bad"
