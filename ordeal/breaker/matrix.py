"""Every drill against every incident: which drills would let which incidents through."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..report.document import Block, Document, Items, Table, Text
from .gate import GATE_WORDS, Gate, under_both_rules
from .limits import TONES, Limits, Status
from .result import Judged
from .settings import BreakerConfig, Outage, Traffic, outage_names
from .values import plural


@dataclass(frozen=True, repr=False)
class BlindSpots(Judged):
    """A gate for each drill and incident. Green if none gives false confidence."""

    drills: tuple[Outage, ...]
    incidents: tuple[Outage, ...]
    gates: tuple[Gate, ...]

    def gate(self, drill: Outage, incident: Outage) -> Gate:
        row, column = self.drills.index(drill), self.incidents.index(incident)
        return self.gates[row * len(self.incidents) + column]

    @property
    def blind(self) -> tuple[Gate, ...]:
        """The gates whose drill passes although their incident is not protected."""
        return tuple(gate for gate in self.gates if gate.results == ("met", "missed"))

    @property
    def status(self) -> Status:
        if self.blind:
            return "failed"
        undecided = any("unknown" in gate.results for gate in self.gates)
        return "inconclusive" if undecided else "passed"

    def rows(self) -> list[dict[str, object]]:
        names = self._names()
        return [
            {"drill": names[gate.drill.outage], "incident": names[gate.incident.outage]}
            | {key: getattr(gate, key) for key in ("passed", "protected", "verdict", "fragile")}
            | {"status": gate.status}
            for gate in self.gates
        ]

    def blocks(self) -> tuple[Block, ...]:
        names = self._names()
        rows: tuple[tuple[str | Text, ...], ...] = tuple(
            (
                names[drill],
                GATE_WORDS[self.gate(drill, self.incidents[0]).results[0]],
                *(_cell(self.gate(drill, incident)) for incident in self.incidents),
            )
            for drill in self.drills
        )
        table = Table(
            ("Drill \\ incident", "Gate", *(names[each] for each in self.incidents)), rows
        )
        key = ["BLIND: the drill passes, but the incident is not protected."] if self.blind else []
        if any(gate.fragile for gate in self.gates):
            key.append("*: the other tie rule changes the cell.")
        return (table, Text(" ".join(key))) if key else (table,)

    def document(self) -> Document:
        names, size = self._names(), plural(len(self.gates), "pair")
        verdict = {
            "failed": f"{plural(len(self.blind), 'blind spot')} in {size} of drill and incident.",
            "inconclusive": "Inconclusive: the traffic does not cover every outage and its limits.",
            "passed": f"No blind spot in {size} of drill and incident.",
        }[self.status]
        exposed = {gate.incident.outage: gate.incident for gate in self.blind}
        reasons = tuple(
            Text(f"With {names[outage]} the breaker {run.story}. {run.explanation}")
            for outage, run in exposed.items()
        )
        blocks = (*self.blocks(), *([Items(reasons)] if reasons else []))
        return Document("Circuit breaker blind spots", verdict, TONES[self.status], blocks)

    def to_dict(self) -> dict[str, object]:
        return {"status": self.status, "cells": self.rows()}

    def _names(self) -> dict[Outage, str]:
        return outage_names([*self.drills, *self.incidents], self.gates[0].drill.traffic)


def _cell(gate: Gate) -> Text:
    star = "*" * gate.fragile
    if "unknown" in gate.results:
        return Text("undecided", "warn")
    if gate.verdict == "agree":
        return Text(f"{'protected' if gate.passed else 'caught'}{star}", "good")
    return Text(f"BLIND{star}", "bad") if gate.passed else Text(f"false alarm{star}", "warn")


def cross(
    config: BreakerConfig,
    traffic: Traffic,
    limits: Limits,
    drills: Sequence[Outage],
    incidents: Sequence[Outage],
) -> BlindSpots:
    runs = {each: under_both_rules(config, traffic, each) for each in {*drills, *incidents}}
    gates = (Gate(limits, *runs[drill], *runs[each]) for drill in drills for each in incidents)
    return BlindSpots(tuple(drills), tuple(incidents), tuple(gates))
