"""Guards' results as neutral documents."""

from collections import Counter
from collections.abc import Iterator

from ..report.document import Block, Case, Code, Document, Facts, Heading, Table, Text, Tone
from ..report.text import render_text
from ..report.verdict import Status
from ..report.words import count
from .attempts import miss_chance
from .results import GuardResult, VerifyResult

_TONES: dict[Status, Tone] = {"passed": "good", "failed": "bad", "error": "warn"}
_WORDS: dict[Status, str] = {"failed": "FAILED", "error": "INCONCLUSIVE", "passed": "PASSED"}
_TABLE_ROWS = 20
_MOST_STORIES = 10
_MOST_IDS = 5


def headline(guard: GuardResult) -> str:
    """Say in one line how a guard came out."""
    tally = f"attempted {guard.attempted} / reproduced {guard.reproduced}"
    reason = guard.reason.partition("\n")[0].rstrip(".")
    told = {
        "clean": f"is green: attempted {guard.attempted} / clean {guard.clean}",
        "reproduced": f"is red: {tally}: {reason}",
        "different": f"is red: {tally}, but a failure that differs from the recorded one is no "
        f"fix: {reason}",
        "inconclusive": f"shows nothing either way: {reason}",
        "not run": "was not run",
    }
    return f"{guard.id} {told[guard.outcome]}."


def describe_guard(guard: GuardResult) -> Document:
    verdict = f"{_WORDS[guard.status]}: {headline(guard)}{_whose([guard])}"
    return Document("Guards", verdict, _TONES[guard.status], tuple(_details(guard)))


def describe_verification(result: VerifyResult) -> Document:
    guards = sorted(result.guards, key=lambda guard: list(_WORDS).index(guard.status))
    part = " in shard {}/{}".format(*result.shard) if result.shard else ""
    tally = Counter(guard.status for guard in guards)
    blocks: list[Block] = []
    if any(guard.outcome == "not run" for guard in guards):
        verdict = f"NOT RUN: {count(len(guards), 'guard')}{part} would run what is shown below."
        blocks += _plans(guards)
    elif len(guards) == 1:
        verdict = f"{_WORDS[result.status]}: {headline(guards[0])}"
        blocks += _details(guards[0])
    elif guards:
        others = {"red": tally["failed"], "inconclusive": tally["error"]}
        verdict = f"{_WORDS[result.status]}: " + ", ".join(
            [
                *(f"{number:,} {word}" for word, number in others.items() if number),
                f"{tally['passed']:,} of {count(len(guards), 'guard')} green{part}.",
            ]
        )
        blocks += _overview(guards)
    else:
        verdict = f"{_WORDS[result.status]}: no guard falls{part}; the other shards have them all."
    if result.problem:
        verdict += " The stack could not be taken down."
    if result.unlisted:
        verdict += " A guard's file has no record, and was not run."
    blocks[:0] = (Text(note, "warn") for note in result.notes)
    cases = tuple(map(_case, result.guards))
    return Document("Guards", verdict + _whose(guards), _TONES[result.status], tuple(blocks), cases)


def _plans(guards: list[GuardResult]) -> Iterator[Block]:
    for guard in guards:
        yield Heading(f"{guard.id}: {guard.record.promise}")
        yield from guard.evidence
        yield Text(f"It is green after {count(guard.required, 'clean attempt')}.")
    ids = [guard.id for guard in guards] if len(guards) <= _MOST_IDS else []
    yield Code(
        " ".join(["ordeal verify", *ids, "--allow-unsafe-artifacts"]),
        "Next: a guard runs code with your rights. If you trust what is shown, run",
    )


def _overview(guards: list[GuardResult]) -> Iterator[Block]:
    rows = tuple(
        (
            guard.id,
            Text(guard.outcome, _TONES[guard.status]),
            f"{guard.clean}/{guard.attempted or guard.required}",
            guard.record.promise,
        )
        for guard in guards
    )
    troubled = [guard for guard in guards if guard.status != "passed"]
    yield Table(("Guard", "Outcome", "Clean", "Promise"), rows, max(_TABLE_ROWS, len(troubled)))
    # A stack that does not start gives every guard on it the same long error.
    stories: dict[str, GuardResult] = {}
    for guard in troubled:
        stories.setdefault(guard.id if guard.attempted else guard.reason, guard)
    for guard in list(stories.values())[:_MOST_STORIES]:
        yield Heading(headline(guard))
        yield from _details(guard)
    if len(stories) > _MOST_STORIES:
        yield Text("For the story of any other guard, verify it by its id.")
    green = guards[len(troubled) :]
    yield from dict.fromkeys(block for guard in green for block in _lasting(guard))


def _details(guard: GuardResult) -> Iterator[Block]:
    record = guard.record
    if more := guard.reason.partition("\n")[2]:
        yield Code(more)
    if guard.replay is not None and guard.status != "passed":
        yield from guard.replay.document().blocks
    yield from guard.evidence
    facts = [("Guard", record.path)]
    if guard.outcome == "different":
        facts.append(("Recorded", record.promise))
    if guard.status == "passed":
        yield from _lasting(guard)
        facts = [("Now holds", record.promise), ("Not proved", record.does_not_prove), *facts]
    if record.reproduced < record.attempted:
        chance = miss_chance(record.attempted, record.reproduced, guard.required)
        yield Text(
            f"The bug showed in only {record.reproduced} of {record.attempted} replays when it was "
            f"saved, so green takes {guard.required} clean attempts. It would stay hidden through "
            f"that many with a chance of about {max(chance, 0.001):.1%}."
        )
    yield Facts(tuple(facts))


def _lasting(guard: GuardResult) -> Iterator[Text]:
    if guard.replay is not None and (state := guard.replay.attempts[-1].trace.stack.outliving):
        yield Text(f"State outlives a reset, so attempts did not start alike: {state}.", "warn")


def _whose(guards: list[GuardResult]) -> str:
    replays = (guard.replay for guard in guards if guard.replay is not None)
    adopted = sorted(
        {name for replay in replays for name in replay.attempts[0].trace.stack.adopted}
    )
    names = ", ".join(adopted)
    return f" It ran on your existing containers ({names}), left as found." if adopted else ""


def _case(guard: GuardResult) -> Case:
    name = f"{guard.id}: {guard.record.promise}"
    if guard.status == "passed":
        return Case(name, "passed", seconds=guard.seconds)
    return Case(name, guard.status, headline(guard), render_text(guard.document()), guard.seconds)
