"""Every drill against every incident: which drills would let which incidents through."""

from dataclasses import dataclass

from ...report.document import Block, Document, Items, Table, Text
from ...report.words import count
from ..config.outage import Outage, outage_names
from . import wording
from .gate import Gate
from .limits import TONES, Status, as_tolerated
from .result import Judged
from .wording import GATE_WORDS, PHRASES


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
        """The gates whose drill passes although production is not protected."""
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
        words = {wording.cell(*gate.results).text for gate in self.gates}
        key = [PHRASES[f"key_{word.lower()}"] for word in ("BLIND", "caught") if word in words]
        if any(gate.fragile for gate in self.gates):
            key.append(PHRASES["key_star"])
        return (table, Text(" ".join(key))) if key else (table,)

    def document(self) -> Document:
        names, size = self._names(), count(len(self.gates), "pair")
        verdict = {
            "failed": f"{count(len(self.blind), 'blind spot')} in {size} of drill and incident.",
            "inconclusive": "Inconclusive: the traffic does not cover every outage and its limits.",
            "passed": f"No blind spot in {size} of drill and incident.",
        }[self.status]
        exposed = {
            gate.incident.outage: gate.incident
            for gate in self.blind
            if gate.limits.as_incident(gate.incident) == "missed"
        }
        opened = (run for run in self.gates[0].tolerated if as_tolerated(run) != "met")
        reasons = tuple(map(wording.tolerance, opened)) + tuple(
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
    cell = wording.cell(*gate.results)
    starred = gate.fragile and "unknown" not in gate.results
    return Text(f"{cell.text}*", cell.tone) if starred else cell
