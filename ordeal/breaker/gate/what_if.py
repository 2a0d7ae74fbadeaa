"""Every run that the page's controls can select, with the words for each."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple, get_args

from ...report.document import Text
from ..config.breaker import BreakerConfig
from ..config.outage import Outage, each_kind, outage_names
from ..config.traffic import Traffic
from ..config.values import changed
from ..page.controls import Offer, offers
from ..page.recording import calls_drawn, moments, states
from ..simulate.blips import Blip, blip_kinds, smallest_blip
from ..simulate.fates import fate, is_foregone
from ..simulate.run import Run
from . import wording
from .limits import BADNESS, STATUSES, TONES, Assertions, Limits, as_tolerated
from .trials import seeded, worst_run, worst_tolerated

_MOST_OUTAGES = 8
# Calls that may be stepped through for one page: a few seconds. Words for a run cost some too.
_BUDGET, _WORDS_COST = 3_000_000, 400


class _Pool:
    """Each distinct value is stored once, and referred to by its position."""

    def __init__(self) -> None:
        self.positions: dict[Hashable, int] = {}

    def __call__(self, value: Hashable) -> int:
        return self.positions.setdefault(value, len(self.positions))

    def text(self, cell: str | Text) -> int:
        return self((cell, "plain") if isinstance(cell, str) else (cell.text, cell.tone))


class _Candidate(NamedTuple):
    """One choice of settings, and for each outage a key that is equal where the run must be."""

    config: BreakerConfig
    traffic: Traffic
    keys: list[Hashable]


def _candidates(
    own: BreakerConfig,
    traffic: Traffic,
    limits: Limits,
    outages: Sequence[Outage],
    offer: Offer,
) -> Iterator[_Candidate]:
    """Go through the shapes, and for each through the free menus, the last changing fastest."""
    free, menus, offered, _ = offer
    traffics = {each: replace(traffic, timeout=each) for each in menus[-1].values}
    counting, recovery = free[:2], list(product(*(menu.values for menu in free[2:])))
    # A run that may be cut short names the timeout in its advice.
    ends = max(each.end for each in outages) + max(limits.recover_within, *traffics)
    complete = traffic.arrivals is None and traffic.duration >= ends
    for (*rule, timeout), records, slow in product(offered, *(menu.values for menu in counting)):
        pairs = {menu.name: value for menu, value in zip(menus, rule, strict=False)}
        config = changed(own, records=records, slow_call_threshold=slow, **pairs)
        paced = traffics[timeout]
        healthy, stems = fate(config, paced, None), []
        for index, outage in enumerate(outages):
            faulty = fate(config, paced, outage)
            opens = healthy.harmful or faulty.harmful or own.initial_state != "closed"
            if not (is_foregone(paced, None) and is_foregone(paced, outage) and complete):
                stems.append(((index, *rule, timeout, records, slow), True))
            else:
                stems.append(((index, *rule, healthy, faulty, None if opens else slow), opens))
        for wait, tie in recovery:
            after = wait, tie and not own.auto_half_open
            keys: list[Hashable] = [(stem, after) if opens else stem for stem, opens in stems]
            yield _Candidate(changed(config, wait_open=wait, probe_at_boundary=tie), paced, keys)


def _cost(config: BreakerConfig, traffic: Traffic, outage: Outage) -> float:
    """Estimate the calls that are stepped through for one outage, and for drawing it."""
    calls = len(traffic.ticks)
    if is_foregone(traffic, None):
        busy = outage.end - outage.start
        if outage.share == 1 and traffic.attempts == 1:  # An open breaker's calls are only counted.
            busy = min(busy, 2 * traffic.timeout + busy / 10)
        calls = min(calls, 1000 + round(calls * busy / traffic.duration))
    slowness = 4 if traffic.limited or traffic.retry_inside else 1
    runs = len(seeded(config, traffic, outage)) + 1
    return calls * min(traffic.attempts, 3) * slowness * runs + _WORDS_COST


class _Builder:
    def __init__(self, limits: Limits, incident: Outage) -> None:
        self.pool, self._limits, self._incident = _Pool(), limits, incident
        self._runs: dict[Hashable, int] = {}
        self._drawings: dict[Hashable, int] = {}
        self._blips: dict[Hashable, list[Blip | None]] = {}

    def run(self, key: Hashable, candidate: _Candidate, outage: Outage) -> int:
        if key not in self._runs:
            run = worst_run(self._limits, candidate.config, candidate.traffic, outage)
            self._runs[key] = self.pool(self._describe(run))
        return self._runs[key]

    def _describe(self, run: Run) -> Hashable:
        pool, (trip, close) = self.pool, self._limits.checks(run)
        column = wording.column(self._limits, run)
        met = trip.result == close.result == "met"
        return (
            BADNESS[trip.result],
            max(BADNESS[trip.result], BADNESS[close.result]),
            pool(run.story),
            pool("" if met else wording.why_not(self._limits, run)),
            pool(tuple(pool(cause.text) for cause in run.causes)),
            pool(tuple(column)),
            pool(tuple(map(pool.text, column.values()))),
            pool.text(close.cell(asserted=False)),
            pool(tuple(map(pool, states(run)))),
            pool(tuple(map(pool, moments(run)))),
            self._drawing(run),
        )

    def _drawing(self, run: Run) -> int:
        """Which calls get through follows from the changes of state."""
        traffic = run.traffic
        exact = is_foregone(traffic, None) and is_foregone(traffic, run.outage)
        fates = (fate(run.config, traffic, each)[:2] for each in (None, run.outage))
        key = run.outage, run.transitions, traffic.seed, tuple(fates) if exact else traffic.timeout
        if key not in self._drawings:
            self._drawings[key] = self.pool(tuple(map(self.pool, calls_drawn(run))))
        return self._drawings[key]

    def tolerance(self, key: Hashable, candidate: _Candidate, outage: Outage) -> int:
        if key not in self._runs:
            run = worst_tolerated(candidate.config, candidate.traffic, outage)
            said = self.pool.text(wording.tolerance(run))
            self._runs[key] = self.pool(
                (BADNESS[as_tolerated(run)], outage.name(run.traffic), said)
            )
        return self._runs[key]

    def blips(self, candidate: _Candidate) -> str:
        config, traffic, incident = candidate.config, candidate.traffic, self._incident
        key: Hashable = config.records, config.slow_call_threshold, traffic.timeout
        if is_foregone(traffic, None):
            kinds = None, *blip_kinds(config, traffic)
            key = tuple((each, fate(config, traffic, each)) for each in kinds)
        key = key, config.window_size, config.results_needed, config.failure_rate
        if key not in self._blips:
            longest = incident.end - incident.start
            self._blips[key] = [
                smallest_blip(config, traffic, at, longest) for at in (incident.start, 0)
            ]
        return wording.blips(config, *self._blips[key])


def page_data(
    limits: Limits,
    own: BreakerConfig,
    traffic: Traffic,
    given: Sequence[Outage],
    tolerate: Sequence[Outage],
    fixes: Sequence[BreakerConfig],
) -> dict[str, object]:
    """`given` starts with the drill and the incident at which the page opens."""
    drill, incident, *_ = given
    distinct = list(dict.fromkeys(given))
    outages = each_kind(distinct[:_MOST_OUTAGES], traffic)
    played = [*outages, *tolerate]
    costs = [_cost(own, traffic, each) for each in played]
    for offer in offers([own, *fixes[:1]], traffic):
        candidates = list(_candidates(own, traffic, limits, played, offer))
        runs = {
            key: cost for each in candidates for key, cost in zip(each.keys, costs, strict=True)
        }
        if sum(runs.values()) <= _BUDGET * offer.worth:
            break
    free, menus, offered, _ = offer
    builder, rows = _Builder(limits, incident), []
    pool, words = builder.pool, 0
    for each in candidates:
        if each.config.probe_at_boundary:  # It comes first, and the words do not depend on it.
            words = pool((pool(each.config.describe()), pool(builder.blips(each))))
        keys = iter(each.keys)
        row = [builder.run(next(keys), each, outage) for outage in outages]
        rows.append([words, *row, *(builder.tolerance(next(keys), each, o) for o in tolerate)])
    paces = [replace(traffic, timeout=each) for each in menus[-1].values]
    names = [list(outage_names(outages, each).values()) for each in paces]
    controls = {menu.name: menu.to_dict("breaker") for menu in (*free[:3], *menus, free[3])}
    asks = [replace(limits, assertions=each) for each in get_args(Assertions)]
    controls |= {
        "drill": _outage_menu("Fault injected by the gate drill", "gate", outages, drill),
        "assertions": {
            "label": "Gate assertions",
            "group": "gate",
            "labels": ["Trips only", "Trips and recovers"],
            "slugs": get_args(Assertions),
            "own": asks.index(limits),
        },
        "incident": _outage_menu("Production incident", "production", outages, incident),
    }
    return {
        "controls": controls,
        "shaping": [menu.name for menu in menus],
        "shapes": [
            [m.values.index(v) for m, v in zip(menus, shape, strict=True)] for shape in offered
        ],
        "free": [menu.name for menu in free],
        "candidates": rows,
        "outages": [[each.start, each.end] for each in outages],
        "left_out": len(set(distinct) - set(outages)),
        "names": names,
        "faults": [[outage.name(each) for outage in outages] for each in paces],
        "traffic": [each.describe() for each in paces],
        "duration": traffic.duration,
        "limits": [each.describe() for each in asks],
        "within": [limits.trip_within, limits.recover_within],
        "pool": list(pool.positions),
    } | _verdict_tables()


def _outage_menu(
    label: str, group: str, outages: Sequence[Outage], own: Outage
) -> dict[str, object]:
    kinds = [outage.kind for outage in outages]
    slugs = [
        kind if kind not in kinds[:index] else f"{kind}-{kinds[: index + 1].count(kind)}"
        for index, kind in enumerate(kinds)
    ]
    return {
        "label": label,
        "group": group,
        "labels": slugs,
        "slugs": slugs,
        "own": outages.index(own),
    }


def _verdict_tables() -> dict[str, object]:
    """Return the words for every combination of results. Each is indexed by badness."""
    results = list(BADNESS)

    def plain(text: Text) -> list[str]:
        return [text.text, text.tone]

    return {
        "headlines": [
            [[wording.headline(g, i, t) for t in results] for i in results] for g in results
        ],
        "cells": [[plain(wording.cell(g, p)) for p in results] for g in results],
        "results": [[plain(text) for text in wording.results(each, each)] for each in results],
        "tones": [TONES[STATUSES[each]] for each in results],
        "phrases": wording.PHRASES,
    }
