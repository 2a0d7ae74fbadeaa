"""A release gate's verdict, set against what production would meet."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from ..report.document import (
    Block,
    Case,
    Document,
    Facts,
    Heading,
    Items,
    Table,
    Text,
    Timeline,
)
from .limits import STATUSES, TONES, Limits, Result, Status, worst
from .result import Playable
from .run import Run, simulate
from .settings import BreakerConfig, Outage, Traffic
from .values import show

GateVerdict = Literal["agree", "false_confidence", "false_alarm"]

GATE_WORDS: dict[Result, str] = {"met": "PASS", "missed": "FAIL", "unknown": "UNDECIDED"}
PRODUCTION_WORDS: dict[Result, str] = {
    "met": "protected",
    "missed": "not protected",
    "unknown": "undecided",
}
_OUTCOMES: dict[Result, Literal["passed", "failed", "error"]] = {
    "met": "passed",
    "missed": "failed",
    "unknown": "error",
}


def other_tie_rule(config: BreakerConfig) -> BreakerConfig:
    return replace(config, probe_at_boundary=not config.probe_at_boundary)


def under_both_rules(config: BreakerConfig, traffic: Traffic, outage: Outage) -> tuple[Run, Run]:
    """Return the run under the breaker's own tie rule, and under the other."""
    own, other = simulate(config, traffic, outage), other_tie_rule(config)
    return own, simulate(other, traffic, outage) if own.changes else replace(own, config=other)


@dataclass(frozen=True, repr=False)
class Gate(Playable):
    """Green only if the gate passes and production is protected.

    Attributes:
        drill: The run that the gate judges.
        incident: The same breaker, meeting what really happens.
        other_drill: `drill` under the other tie rule. Likewise `other_incident`.
    """

    limits: Limits
    drill: Run
    other_drill: Run
    incident: Run
    other_incident: Run

    @cached_property
    def results(self) -> tuple[Result, Result]:
        """How the drill, and the incident, did against their limits."""
        return self.limits.as_drill(self.drill), self.limits.as_incident(self.incident)

    @property
    def passed(self) -> bool:
        """The drill met what the gate asserts."""
        return self.results[0] == "met"

    @property
    def protected(self) -> bool:
        """In the incident, the breaker tripped in time and closed in time."""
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
        gate, production = self.results
        if "unknown" in self.results:
            return (
                f"{'Inconclusive' if self.status == 'inconclusive' else 'Failed'}: the gate says "
                f"{GATE_WORDS[gate]} and production is {PRODUCTION_WORDS[production]}."
            )
        name = self.incident.outage.name(self.incident.traffic)
        line = {
            (True, True): f"Agree: the gate passes, and production is protected from {name}.",
            (True, False): f"False confidence: the gate passes, but production is not protected "
            f"from {name}.",
            (False, True): f"False alarm: the gate fails, but production is protected from {name}.",
            (False, False): f"Agree: the gate fails, and production is not protected from {name}.",
        }[self.passed, self.protected]
        return f"{line} The verdict is fragile." if self.fragile else line

    @property
    def cause(self) -> str:
        """The reason for the verdict, in plain words."""
        if self.results[1] == "missed" or (self.passed and not self.protected):
            return " ".join([self._why_not("incident", self.incident), *self._blind_spot()])
        if not self.passed:
            return self._why_not("drill", self.drill)
        return f"In the incident the breaker {self.incident.story}."

    @property
    def fragility(self) -> str:
        """What the other tie rule changes, or nothing."""
        if not self.fragile:
            return ""
        other = self._under_other_rule()
        rule = "is rejected, as in Resilience4j"
        if other.drill.config.probe_at_boundary:
            rule = "is let through as a probe"
        effects = []
        if other.protected != self.protected:
            effects.append(
                f"in the incident the breaker {other.incident.story}, so production is "
                f"{PRODUCTION_WORDS[other.results[1]]}"
            )
        if other.passed != self.passed:
            effects.append(
                f"in the drill it {other.drill.story}, so the gate says "
                f"{GATE_WORDS[other.results[0]]}"
            )
        return (
            f"Fragile: if a call that arrives just as the wait ends {rule}, {'; '.join(effects)}."
        )

    def _under_other_rule(self) -> "Gate":
        return Gate(self.limits, self.other_drill, self.drill, self.other_incident, self.incident)

    def _why_not(self, role: str, run: Run) -> str:
        checks = self.limits.checks(run)
        check = next(c for c in checks if c.result == worst(each.result for each in checks))
        reasons = [cause.text for cause in run.causes if cause.about in (check.limit, "both")][:1]
        if check.result == "unknown" and run.permitted_in_outage:
            return (
                f"The traffic ends before the {role}'s {check.limit} can be judged. Let it run "
                f"past {show(max(checks[1].deadline, run.outage.end + run.traffic.timeout))}."
            )
        lead = f"In the {role} the breaker {run.story}"
        if check.margin is not None and check.margin < 0:
            lead += f": the {check.limit} is {show(-check.margin)} late"
        return " ".join([f"{lead}.", *reasons])

    def _blind_spot(self) -> list[str]:
        if not self.passed or self.results[1] != "missed":
            return []
        if self.limits.as_incident(self.drill) == "missed":
            return ["The gate missed it because it does not assert recovery."]
        drill, incident = (run.outage.name(run.traffic) for run in (self.drill, self.incident))
        if drill == incident:
            return ["The gate missed it because its drill starts or ends at another time."]
        return [f"The gate missed it because its drill injects {drill}, not {incident}."]

    def table(self) -> Table:
        """Return the two runs side by side."""
        runs = drill, incident = self.drill, self.incident
        trips, closes = zip(*map(self.limits.checks, runs), strict=True)
        recovery_asserted = self.limits.assertions != "trips"
        tones = [TONES[STATUSES[result]] for result in self.results]
        rows = (
            ("Fault", *(run.outage.name(run.traffic) for run in runs)),
            ("From, to", *(f"{show(run.outage.start)}, {show(run.outage.end)}" for run in runs)),
            ("Trips", *(check.cell() for check in trips)),
            ("Closes", closes[0].cell(asserted=recovery_asserted), closes[1].cell()),
            *((name, figure, incident.metrics()[name]) for name, figure in drill.metrics().items()),
            (
                "Result",
                Text(GATE_WORDS[self.results[0]], tones[0]),
                Text(PRODUCTION_WORDS[self.results[1]], tones[1]),
            ),
        )
        return Table(("", "Gate drill", "Production incident"), rows)

    def document(self) -> Document:
        drill, incident = self.drill, self.incident
        facts = (
            ("Breaker", drill.config.describe()),
            ("Traffic", drill.traffic.describe()),
            ("Gate", self.limits.describe()),
        )
        blocks: list[Block] = [Text(self.cause)]
        if self.fragile:
            blocks.append(Text(self.fragility, "warn"))
        lanes = drill.lane("Drill"), incident.lane("Incident")
        windows = tuple(dict.fromkeys((drill.window(), incident.window())))
        blocks += Facts(facts), self.table(), Timeline(lanes, windows)
        told = self.cause
        for title, run in ("In the drill", drill), ("In the incident", incident):
            if news := [Text(cause.text) for cause in run.causes if cause.text not in told]:
                blocks += Heading(title), Items(tuple(news))
                told += run.explanation
        cases = tuple(
            Case(f"{role}: {run.outage.name(run.traffic)}", _OUTCOMES[result], run.story, detail)
            for role, run, result, detail in (
                ("gate drill", drill, self.results[0], drill.explanation),
                ("production incident", incident, self.results[1], incident.explanation),
            )
        )
        tone = TONES[self.status]
        return Document("Circuit breaker gate", self.headline, tone, tuple(blocks), cases)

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
            "fragile": self.fragile,
            "cause": self.cause,
            "config": self.drill.config.to_dict(),
            "traffic": self.drill.traffic.to_dict(),
            "assertions": self.limits.assertions,
            "checks": self.rows(),
            "drill": self.drill.to_dict(),
            "incident": self.incident.to_dict(),
        }

    def to_html(self) -> str:
        from .page import render

        return render(self)

    def __repr__(self) -> str:
        flags = f"passed={self.passed} protected={self.protected}{' fragile' * self.fragile}"
        return f"<Gate {self.verdict} {flags}>"
