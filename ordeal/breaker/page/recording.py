"""One run in the form that the page draws. Its size is bounded, however long the run."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from ..causes import judged_on
from ..machine import FAILED, IGNORED, SLOW, Breaker, Change
from ..run import STATE_TONES, Run, result_of
from ..settings import BreakerConfig, Outage, Traffic
from ..simulation import Fate, begin, calls_before, fate
from ..values import millis, plural, show

_FEWEST_SLICES, _MOST_SLICES = 60, 240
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


@dataclass(frozen=True)
class Recording:
    run: Run
    drawing: dict[str, object]


def record(config: BreakerConfig, traffic: Traffic, outage: Outage) -> Recording:
    """Play a run in equal slices of time, noting the calls of each."""
    simulation, duration = begin(Breaker(config), traffic, outage), millis(traffic.duration)
    slices = min(max(len(traffic.ticks), _FEWEST_SLICES), _MOST_SLICES)
    peaks, permitted, rejected = [], [0], [0]
    most = 0
    for number in range(1, slices + 1):
        simulation.peak = simulation.in_flight
        simulation.advance(duration * number // slices)
        most = max(most, simulation.peak)
        peaks.append(simulation.peak)
        permitted.append(simulation.permitted)
        rejected.append(simulation.rejected)
    simulation.peak = most
    run = result_of(simulation, traffic, outage)
    drawing: dict[str, object] = {
        "outage": [outage.start, outage.end],
        "states": list(_states(run)),
        "peaks": peaks,
        "permitted": [now - then for then, now in pairwise(permitted)],
        "rejected": [now - then for then, now in pairwise(rejected)],
        "moments": sorted(_moments(run), key=lambda moment: moment[0]),
    }
    return Recording(run, drawing)


def _kept(run: Run) -> Iterator[tuple[Change, bool, int]]:
    """Yield each change to show, whether probes decided it, and how many after it are left out."""
    changes, half = run.changes, _CHANGES_KEPT // 2
    hidden = max(0, len(changes) - _CHANGES_KEPT)
    for index in (*range(min(half, len(changes))), *range(half + hidden, len(changes))):
        probes = index > 0 and changes[index - 1].state == "half_open"
        yield changes[index], probes, hidden if index == half - 1 else 0


def _states(run: Run) -> Iterator[tuple[float, str]]:
    yield 0, "closed"
    for change, _, hidden in _kept(run):
        yield change.at / 1000, "cycling" if hidden else change.state


def _moments(run: Run) -> Iterator[Moment]:
    config, traffic, outage = run.config, run.traffic, run.outage
    moments = [
        (outage.start, f"The outage starts: {outage.name(traffic)}.", "warn"),
        *_first_result(run, fate(config, traffic, outage)),
        (outage.end, "The dependency recovers.", "good"),
    ]
    yield from (moment for moment in moments if moment[0] <= traffic.duration)
    for change, probes, hidden in _kept(run):
        if change.state == "half_open":
            text = f"Half-open: {plural(config.half_open_probes, 'probe')} may pass."
        else:
            late = f" ({change.late:,} of them sent before it opened)" if change.late else ""
            verb = "Closes" if change.state == "closed" else "Opens again" if probes else "Opens"
            text = f"{verb}: {judged_on(change, config, probes=probes)}{late}."
        more = f" {plural(hidden, 'further change')} are left out here." if hidden else ""
        yield change.at / 1000, text + more, STATE_TONES[change.state]
    yield traffic.duration, f"The run ends: the breaker {run.story}.", "plain"


def _first_result(run: Run, faulty: Fate) -> Iterator[Moment]:
    if not run.permitted_in_outage or run.config.one_at_a_time:
        return
    ticks = run.traffic.ticks
    ends = ticks[calls_before(ticks, millis(run.outage.start))] + faulty.latency
    if not run.changes or run.changes[0].at >= ends:
        text = (
            f"The first call {_ENDINGS[faulty.outcome]} after {show(faulty.latency / 1000)}, and "
            f"{_COUNTS_AS[faulty.mark]}."
        )
        yield ends / 1000, text, "plain" if faulty.harmful else "bad"
