"""Every run and verdict that the page's controls can select."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, get_args

from ...report.document import Text
from ..gate import GATE_WORDS, PRODUCTION_WORDS, Gate, other_tie_rule
from ..limits import STATUSES, TONES, Assertions, Limits
from ..run import Run
from ..settings import ERRORS, BreakerConfig, Outage, each_kind, name_errors, outage_names
from ..simulation import fate
from ..values import show
from .recording import Recording, record

# Verdicts grow as the square of this. The report under the player still covers every outage.
_MOST_OUTAGES = 6

Options = dict[Any, str]


class _Pool:
    """Each distinct value is stored once, and referred to by its position."""

    def __init__(self) -> None:
        self.values: list[object] = []
        self._positions: dict[str, int] = {}

    def __call__(self, value: object) -> int:
        position = self._positions.setdefault(json.dumps(value), len(self.values))
        if position == len(self.values):
            self.values.append(value)
        return position


def _settings(own: BreakerConfig, fixes: Sequence[BreakerConfig]) -> dict[str, Options]:
    """Return the choices for each setting that has a control, the user's own among them."""
    fitting = [fix for fix in fixes[:1] if _same_but_for_controls(own, fix)]
    configs = [own, *fitting]
    records = sorted({("http_5xx",), ERRORS, *(tuple(c.records) for c in configs)}, key=_by_size)
    thresholds = {c.slow_call_threshold for c in configs} | {2.0, 3.0}
    slow = [] if own.consecutive_failures else sorted(t for t in thresholds if t is not None)
    return {
        "records": {each: _records_label(each) for each in records},
        "slow_call_threshold": {None: "Off"} | {each: show(each) for each in slow},
        "wait_open": {
            w: show(w) for w in sorted({5, 10, 30, 120, *(c.wait_open for c in configs)})
        },
        "probe_at_boundary": {True: "Is a probe", False: "Is rejected (Resilience4j)"},
    }


def _same_but_for_controls(own: BreakerConfig, fix: BreakerConfig) -> bool:
    return fix == replace(
        own,
        records=fix.records,
        slow_call_threshold=fix.slow_call_threshold,
        wait_open=fix.wait_open,
    )


def _by_size(errors: tuple[str, ...]) -> tuple[int, tuple[str, ...]]:
    return len(errors), errors


def _records_label(errors: Sequence[Any]) -> str:
    return "HTTP 5xx only" if errors == ("http_5xx",) else _capital(name_errors(errors))


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


class _Builder:
    def __init__(self, gate: Gate) -> None:
        self.traffic, self.pool = gate.drill.traffic, _Pool()
        self._recordings: dict[Hashable, tuple[Recording, int]] = {}

    def run(self, config: BreakerConfig, outage: Outage) -> tuple[Run, int]:
        """Return a run and its drawing. Settings that count its calls alike share one."""
        fates = fate(config, self.traffic, None), fate(config, self.traffic, outage)
        opens = any(each.harmful for each in fates)
        key = outage, fates, opens and (config.wait_open, config.probe_at_boundary)
        if key not in self._recordings:
            recording = record(config, self.traffic, outage)
            self._recordings[key] = recording, self.pool(recording.drawing)
        recording, drawing = self._recordings[key]
        return replace(recording.run, config=config), drawing

    def candidate(
        self, config: BreakerConfig, outages: Sequence[Outage], limits: Sequence[Limits]
    ) -> dict[str, object]:
        runs, drawings = zip(*(self.run(config, outage) for outage in outages), strict=True)
        others = [self.run(other_tie_rule(config), outage)[0] for outage in outages]
        pairs = list(zip(runs, others, strict=True))
        # Each column of the table depends on its own run alone.
        tables = [[Gate(each, *pair, *pair).table().rows for pair in pairs] for each in limits]
        return {
            "text": self.pool(config.describe()),
            "drawings": drawings,
            "causes": [self.pool([cause.text for cause in run.causes]) for run in runs],
            "drills": [[self._column(rows, 1) for rows in table] for table in tables],
            "incidents": [self._column(rows, 2) for rows in tables[0]],
            "verdicts": [
                self._verdict(Gate(each, *drill, *incident))
                for each, drill, incident in product(limits, pairs, pairs)
            ],
        }

    def _column(self, rows: Sequence[Sequence[str | Text]], index: int) -> int:
        cells = (row[index] for row in rows)
        return self.pool([[c, "plain"] if isinstance(c, str) else [c.text, c.tone] for c in cells])

    def _verdict(self, gate: Gate) -> int:
        drill, incident = gate.results
        texts = gate.headline, gate.cause, gate.fragility
        return self.pool(
            [
                *map(self.pool, texts),
                "warn" if gate.fragile and gate.status == "passed" else TONES[gate.status],
                self.pool([GATE_WORDS[drill], TONES[STATUSES[drill]]]),
                self.pool([PRODUCTION_WORDS[incident], TONES[STATUSES[incident]]]),
            ]
        )


def page_data(
    gate: Gate, more_outages: Sequence[Outage], fixes: Sequence[BreakerConfig]
) -> dict[str, object]:
    own, traffic = gate.drill.config, gate.drill.traffic
    drill, incident = gate.drill.outage, gate.incident.outage
    given = list(dict.fromkeys([drill, incident, *more_outages]))[:_MOST_OUTAGES]
    outages = each_kind(given, traffic)
    faults: Options = {o: _capital(name) for o, name in outage_names(outages, traffic).items()}
    limits = [replace(gate.limits, assertions=each) for each in get_args(Assertions)]
    settings = _settings(own, fixes)
    controls = {name: (options, getattr(own, name)) for name, options in settings.items()} | {
        "drill": (faults, drill),
        "incident": (faults, incident),
        "assertions": (
            dict(zip(limits, ("Trips only", "Trips and recovers"), strict=True)),
            gate.limits,
        ),
    }
    builder = _Builder(gate)
    candidates = [
        builder.candidate(replace(own, **dict(zip(settings, chosen, strict=True))), outages, limits)
        for chosen in product(*settings.values())
    ]
    return {
        "controls": {
            name: {"labels": list(options.values()), "own": list(options).index(chosen)}
            for name, (options, chosen) in controls.items()
        },
        "settings": list(settings),
        "duration": traffic.duration,
        "traffic": traffic.describe(),
        "limits": [each.describe() for each in limits],
        "within": [gate.limits.trip_within, gate.limits.recover_within],
        "metrics": [row[0] for row in gate.table().rows],
        "candidates": candidates,
        "pool": builder.pool.values,
    }
