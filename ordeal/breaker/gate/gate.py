"""A release gate's verdict, set against what production would meet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ...report.document import Block, Case, Document, Facts, Heading, Items, Table, Text, Timeline
from ..config.breaker import BreakerConfig
from ..config.outage import Outage
from ..config.traffic import Traffic
from ..simulate.blips import Blip, smallest_blip
from ..simulate.run import Run
from . import wording
from .limits import BADNESS, STATUSES, TONES, Limits, Result, Status, as_tolerated, worst
from .result import Playable
from .trials import under_both_rules, worst_tolerated
from .wording import GATE_WORDS, PHRASES, PRODUCTION_WORDS

GateVerdict = Literal["agree", "false_confidence", "false_alarm"]

_OUTCOMES: dict[Result, Literal["passed", "failed", "error"]] = {
    "met": "passed",
    "missed": "failed",
    "unknown": "error",
}


@dataclass(frozen=True, repr=False)
class Gate(Playable):
    """Green only if the gate passes and production is protected.

    Attributes:
        drill: The run that the gate judges.
        incident: The same breaker, meeting what really happens.
        other_drill: `drill` under the other tie rule. Likewise `other_incident`.
        tolerated: The runs in which the breaker must stay closed.
        traffic: As it was given. A seeded run has its own seed.
    """

    limits: Limits
    drill: Run
    other_drill: Run
    incident: Run
    other_incident: Run
    tolerated: tuple[Run, ...] = ()
    traffic: Traffic | None = None

    @cached_property
    def _incident_result(self) -> Result:
        return self.limits.as_incident(self.incident)

    @cached_property
    def _tolerance(self) -> Result:
        return worst(map(as_tolerated, self.tolerated))

    @cached_property
    def results(self) -> tuple[Result, Result]:
        """How the drill did, and production: in the incident and in all that it must tolerate."""
        return self.limits.as_drill(self.drill), worst((self._incident_result, self._tolerance))

    @property
    def tolerant(self) -> bool:
        """The breaker stayed closed through all that it must tolerate."""
        return self._tolerance == "met"

    @cached_property
    def blips(self) -> tuple[Blip | None, Blip | None]:
        """The smallest blip that opens the breaker at the incident's start, and at its own."""
        run, traffic = self.incident, self.traffic or self.incident.traffic
        longest = run.outage.end - run.outage.start
        warm, cold = (
            smallest_blip(run.config, traffic, at, longest) for at in (run.outage.start, 0)
        )
        return warm, cold

    @property
    def passed(self) -> bool:
        """The drill met what the gate asserts."""
        return self.results[0] == "met"

    @property
    def protected(self) -> bool:
        """In the incident, the breaker tripped in time and closed in time; and it is `tolerant`."""
        return self.results[1] == "met"

    @property
    def verdict(self) -> GateVerdict:
        if self.passed == self.protected:
            return "agree"
        return "false_confidence" if self.passed else "false_alarm"

    @cached_property
    def fragile(self) -> bool:
        """The other tie rule changes `passed` or `protected`."""
        other = self._under_other_rule()
        return (other.passed, other.protected) != (self.passed, self.protected)

    @property
    def status(self) -> Status:
        return STATUSES[worst(self.results)]

    @property
    def headline(self) -> str:
        traffic = self.incident.traffic
        opened = [run.outage for run in self.tolerated if as_tolerated(run) == "missed"]
        line = wording.headline(self.results[0], self._incident_result, self._tolerance).format(
            incident=self.incident.outage.name(traffic),
            tolerated=opened[0].name(traffic) if opened else "",
        )
        decided = "unknown" not in self.results
        return f"{line} {PHRASES['fragile']}" if decided and self.fragile else line

    @property
    def cause(self) -> str:
        """The reason for the verdict, in plain words."""
        incident = self._incident_result
        if incident != "missed" and not self.tolerant:
            run = next(run for run in self.tolerated if as_tolerated(run) == self._tolerance)
            return wording.tolerance(run).text
        if incident == "missed" or (self.passed and incident != "met"):
            why = wording.why_not(self.limits, self.incident).format(role="incident")
            return f"{why} {self._blind_spot()}" if self.passed and incident == "missed" else why
        if not self.passed:
            return wording.why_not(self.limits, self.drill).format(role="drill")
        return PHRASES["protected"].format(story=self.incident.story)

    @property
    def fragility(self) -> str:
        """What the other tie rule changes, or nothing."""
        if not self.fragile:
            return ""
        other, effects = self._under_other_rule(), []
        if other.protected != self.protected:
            word = PRODUCTION_WORDS[other.results[1]]
            effects.append(PHRASES["tie_incident"].format(story=other.incident.story, word=word))
        if other.passed != self.passed:
            word = GATE_WORDS[other.results[0]]
            effects.append(PHRASES["tie_drill"].format(story=other.drill.story, word=word))
        rule = PHRASES["tie_probe" if other.drill.config.probe_at_boundary else "tie_rejected"]
        return PHRASES["tie"].format(rule=rule, effects="; ".join(effects))

    def _under_other_rule(self) -> "Gate":
        drills, incidents = (self.other_drill, self.drill), (self.other_incident, self.incident)
        return Gate(self.limits, *drills, *incidents, self.tolerated)

    def _blind_spot(self) -> str:
        if self.limits.as_incident(self.drill) == "missed":
            return PHRASES["no_recovery"]
        drill, incident = (run.outage.name(run.traffic) for run in (self.drill, self.incident))
        phrase = PHRASES["other_time" if drill == incident else "other_fault"]
        return phrase.format(drill=drill, incident=incident)

    def table(self) -> Table:
        """Return the two runs side by side."""
        drill, incident = (wording.column(self.limits, run) for run in (self.drill, self.incident))
        if self.limits.assertions == "trips":
            drill["Closes"] = self.limits.checks(self.drill)[1].cell(asserted=False)
        labels = drill | incident
        rows = [(label, drill.get(label, ""), incident.get(label, "")) for label in labels]
        rows.append(("Result", *wording.results(*self.results)))
        return Table(("", "Gate drill", "Production incident"), tuple(rows))

    def facts(self) -> Facts:
        """Return what was judged."""
        config, traffic = self.drill.config, self.drill.traffic
        facts = {"Breaker": config.describe(), "Traffic": traffic.describe()}
        return Facts((*facts.items(), ("Gate", self.limits.describe())))

    def document(self) -> Document:
        drill, incident = self.drill, self.incident
        blocks: list[Block] = [Text(self.cause)]
        if self.fragile:
            blocks.append(Text(self.fragility, "warn"))
        lanes = drill.lane("Drill"), incident.lane("Incident")
        windows = tuple(dict.fromkeys((drill.window(), incident.window())))
        blocks += self.facts(), self.table(), Timeline(lanes, windows)
        told = self.cause
        for title, run in ("In the drill", drill), ("In the incident", incident):
            if news := [Text(cause.text) for cause in run.causes if cause.text not in told]:
                blocks += Heading(title), Items(tuple(news))
                told += run.explanation
        stays = [text for text in map(wording.tolerance, self.tolerated) if text.text != self.cause]
        stays.append(Text(wording.blips(drill.config, *self.blips)))
        blocks += Heading("How easily it opens"), Items(tuple(stays)), *wording.origin(drill.config)
        tone, cases = TONES[self.status], tuple(self._cases())
        return Document("Circuit breaker gate", self.headline, tone, tuple(blocks), cases)

    def _cases(self) -> Iterator[Case]:
        for role, run, result in (
            ("gate drill", self.drill, self.results[0]),
            ("production incident", self.incident, self._incident_result),
            *(("must tolerate", run, as_tolerated(run)) for run in self.tolerated),
        ):
            name = f"{role}: {run.outage.name(run.traffic)}"
            yield Case(name, _OUTCOMES[result], run.story, run.explanation)

    def rows(self) -> list[dict[str, object]]:
        """Return a row for each limit in each run."""
        return [
            {"run": role, "fault": run.outage.kind}
            | check.to_dict()
            | {
                "asserted": (role, check.limit, self.limits.assertions)
                != ("drill", "close", "trips")
            }
            for role, run in (("drill", self.drill), ("incident", self.incident))
            for check in self.limits.checks(run)
        ]

    def to_dict(self) -> dict[str, object]:
        return {
            "status": self.status,
            "verdict": self.verdict,
            "passed": self.passed,
            "protected": self.protected,
            "tolerant": self.tolerant,
            "fragile": self.fragile,
            "cause": self.cause,
            "config": self.drill.config.to_dict(),
            "traffic": (self.traffic or self.drill.traffic).to_dict(),
            "assertions": self.limits.assertions,
            "checks": self.rows(),
            "drill": self.drill.to_dict(),
            "incident": self.incident.to_dict(),
            "tolerated": [run.to_dict() | {"result": as_tolerated(run)} for run in self.tolerated],
            "blips": [blip.to_dict() for blip in dict.fromkeys(self.blips) if blip],
            "origin": origin.to_dict() if (origin := self.drill.config.origin) else None,
        }

    def to_html(self) -> str:
        return self.page()

    def page(
        self,
        outages: Sequence[Outage] = (),
        fixes: Sequence[BreakerConfig] = (),
        more: Sequence[Block] = (),
        whole: Document | None = None,
    ) -> str:
        """Return the page, opened at this gate, with `outages` and `fixes` among its choices.

        `more`, and the verdict of the `whole` report, are shown while the settings are as given.
        """
        from ..page.render import render
        from .what_if import page_data

        run, tolerate = self.drill, [run.outage for run in self.tolerated]
        outages = [run.outage, self.incident.outage, *outages]
        traffic = self.traffic or run.traffic
        data = page_data(self.limits, run.config, traffic, outages, tolerate, fixes)
        static = whole or self.document()
        data["lead"] = None if static.verdict == self.headline else [static.verdict, static.tone]
        return render(data, static, more, wording.origin(run.config))

    def __repr__(self) -> str:
        flags = f"passed={self.passed} protected={self.protected}"
        return f"<Gate {self.verdict} {flags}{' fragile' if self.fragile else ''}>"


def gates(
    limits: Limits,
    config: BreakerConfig,
    traffic: Traffic,
    drills: Sequence[Outage],
    incidents: Sequence[Outage],
    tolerate: Sequence[Outage],
) -> tuple[Gate, ...]:
    """Return the gate of each drill with each incident, row by row."""
    outages = {*drills, *incidents}
    runs = {outage: under_both_rules(limits, config, traffic, outage) for outage in outages}
    tolerated = tuple(worst_tolerated(config, traffic, outage) for outage in tolerate)
    return tuple(
        Gate(limits, *runs[drill], *runs[incident], tolerated, traffic)
        for drill in drills
        for incident in incidents
    )


def worst_gate(some: Sequence[Gate]) -> Gate:
    """A gate fails if any drill does, and production is exposed if any incident is."""

    def badness(gate: Gate) -> tuple[int, int, bool]:
        return (
            BADNESS[gate.limits.as_incident(gate.incident)],
            BADNESS[gate.results[0]],
            gate.fragile,
        )

    return max(some, key=badness)
