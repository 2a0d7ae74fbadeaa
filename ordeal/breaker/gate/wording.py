"""A gate's verdict in words. The page fills in the same templates, so both always say the same."""

from ...report.document import Block, Heading, Items, Text
from ...report.words import count
from ..config.breaker import BreakerConfig
from ..config.values import show
from ..simulate.blips import Blip
from ..simulate.run import Run
from .limits import STATUSES, TONES, Limits, Result, as_tolerated, worst

GATE_WORDS: dict[Result, str] = {"met": "PASS", "missed": "FAIL", "unknown": "UNDECIDED"}
PRODUCTION_WORDS: dict[Result, str] = {
    "met": "protected",
    "missed": "not protected",
    "unknown": "undecided",
}
PHRASES = {
    "fragile": "The verdict is fragile.",
    "protected": "In the incident the breaker {story}.",
    "no_recovery": "The gate missed it because it does not assert recovery.",
    "other_time": "The gate missed it because its drill starts or ends at another time.",
    "other_fault": "The gate missed it because its drill injects {drill}, not {incident}.",
    "tie": "Fragile: if a call that arrives just as the wait ends {rule}, {effects}.",
    "tie_probe": "is let through as a probe",
    "tie_rejected": "is rejected, as in Resilience4j",
    "tie_incident": "in the incident the breaker {story}, so production is {word}",
    "tie_drill": "in the drill it {story}, so the gate says {word}",
    "key_blind": "BLIND: the drill passes, but production is not protected.",
    "key_caught": "caught: production is not protected, and the drill shows it.",
    "key_star": "*: the other tie rule changes the cell.",
}


def headline(gate: Result, incident: Result, tolerance: Result) -> str:
    """Return a template, with the names of the `{incident}` and of what is `{tolerated}`."""
    production = worst((incident, tolerance))
    if "unknown" in (gate, production):
        lead = "Failed" if "missed" in (gate, production) else "Inconclusive"
        says = f"the gate says {GATE_WORDS[gate]}"
        return f"{lead}: {says} and production is {PRODUCTION_WORDS[production]}."
    state = f"production is {PRODUCTION_WORDS[production]} from {{incident}}"
    if tolerance == "missed" and incident != "missed":
        state = "the breaker opens when it must not, on {tolerated}"
    return {
        ("met", "met"): f"Agree: the gate passes, and {state}.",
        ("met", "missed"): f"False confidence: the gate passes, but {state}.",
        ("missed", "met"): f"False alarm: the gate fails, but {state}.",
        ("missed", "missed"): f"Agree: the gate fails, and {state}.",
    }[gate, production]


def cell(gate: Result, production: Result) -> Text:
    """Return a cell of the matrix. It is green only if production is protected."""
    if "unknown" in (gate, production):
        return Text("undecided", "warn")
    if gate == "met":
        return Text("protected", "good") if production == "met" else Text("BLIND", "bad")
    return Text("false alarm" if production == "met" else "caught", "warn")


def why_not(limits: Limits, run: Run) -> str:
    """Return a template, with the run's `{role}`, that says why it did not meet its limits."""
    checks = limits.checks(run)
    check = next(c for c in checks if c.result == worst(each.result for each in checks))
    reasons = [cause.text for cause in run.causes if cause.about in (check.limit, "both")][:1]
    if check.result == "unknown" and run.spoilt:
        return (
            f"The traffic ends before the {{role}}'s {check.limit} can be judged. Let it run "
            f"past {show(max(checks[1].deadline, run.outage.end + run.traffic.timeout))}."
        )
    lead = f"In the {{role}} the breaker {run.story}"
    if check.margin is not None and check.margin < 0:
        lead += f": the {check.limit} is {show(-check.margin)} late"
    elif check.at is not None and check.at < run.outage.start:
        lead += ": it opened before the outage"
    return " ".join([f"{lead}.", *reasons])


def column(limits: Limits, run: Run) -> dict[str, str | Text]:
    """Return a run's side of the table, by label."""
    trip, close = limits.checks(run)
    cells: dict[str, str | Text] = {
        "Fault": run.outage.name(run.traffic),
        "From, to": f"{show(run.outage.start)}, {show(run.outage.end)}",
        "Trips": trip.cell(),
        "Closes": close.cell(),
        **run.metrics(),
    }
    if run.missed_runs is not None:
        cells["Seeded runs that miss"] = sample(run)
    return cells


def results(gate: Result, production: Result) -> tuple[Text, Text]:
    return (
        Text(GATE_WORDS[gate], TONES[STATUSES[gate]]),
        Text(PRODUCTION_WORDS[production], TONES[STATUSES[production]]),
    )


def origin(config: BreakerConfig) -> tuple[Block, ...]:
    """Say how the breaker's file was read."""
    if config.origin is None:
        return ()
    warnings = (Text(warning, "warn") for warning in config.origin.warnings)
    items = Items((*warnings, *map(Text, config.origin.notes)))
    return Heading(f"How {config.origin.name} was read"), items


def sample(run: Run) -> str:
    """Say which of the seeded runs this is."""
    runs = count(run.traffic.runs, "run")
    return f"{run.missed_runs} of {runs}; the worst has seed {run.traffic.seed}"


def tolerance(run: Run) -> Text:
    """Say how the breaker did in an outage through which it must stay closed."""
    result, outage = as_tolerated(run), run.outage.describe(run.traffic)
    if result == "unknown":
        why = "the traffic ends before they do. Raise duration"
        if not run.spoilt:
            why = "no call meets the fault"
        text = f"Whether it stays closed through {outage} cannot be told: {why}."
    elif result == "met":
        text = f"It stays closed through {outage}."
    else:
        reason = next(c for c in run.causes if c.code in ("threshold_reached", "initial_state"))
        rejected = f"It rejected {count(run.rejected, 'call')}."
        text = f"It must stay closed through {outage}. {reason.text} {rejected}"
    if run.missed_runs is not None:
        text += f" It opened in {sample(run)}." if run.missed_runs else " No seeded run opened it."
    return Text(text, TONES[STATUSES[result]])


def blips(config: BreakerConfig, warm: Blip | None, cold: Blip | None) -> str:
    """Say how little opens the breaker after healthy traffic, and just after it starts."""
    wait = show(min(config.wait_open, config.max_wait_open or config.wait_open))
    if any(blip and not blip.calls for blip in (warm, cold)):
        return "It opens with no blip at all, on healthy traffic."
    if warm is None:
        if cold is None:
            return "No blip shorter than the incident opens it."
        return f"Just after it starts, a blip of {cold} opens it for {wait}."
    text = f"A blip of {warm} opens it for {wait}."
    if cold is None or cold.calls >= warm.calls:
        return text
    return f"{text} Just after it starts, a blip of {cold} does."
