"""What the breaker records and ignores, and what the retry repeats, from their lists of classes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..values import ERROR_WORDS, SETBACKS, Setback
from .binder import Binder, Keys
from .classes import WRAPPING_CLIENTS, Catch, catch_of, plain_name
from .guesses import Question, toml_line
from .properties import Property

# The list that each key adds to. Those about results leave the list's default as it is.
_BREAKER = {
    "recordExceptions": "record",
    "recordFailurePredicate": "record",
    "recordResultPredicate": "record_result",
    "ignoreExceptions": "ignore",
    "ignoreExceptionPredicate": "ignore",
}
_RETRY = {
    "retryExceptions": "retry",
    "retryExceptionPredicate": "retry",
    "resultPredicate": "retry_result",
    "ignoreExceptions": "never_retry",
}
_DROPPED_BY = {
    "recordFailurePredicate": "recordExceptions",
    "ignoreExceptionPredicate": "ignoreExceptions",
}


class Effect(NamedTuple):
    recorded: bool
    ignored: bool
    retried: bool

    @property
    def counts(self) -> str:
        return "ignored" if self.ignored else "failure" if self.recorded else "success"


class _Entry(NamedTuple):
    name: str
    key: str
    role: str
    source: Property


def effects(
    binder: Binder,
    breaker: Sequence[Keys],
    retry: Sequence[Keys] | None,
    outcomes: Sequence[Setback],
    *,
    time_limiter: bool,
) -> dict[Setback, Effect]:
    """Return what happens to each of `outcomes`, guessing where a class is in doubt."""
    entries = [*_entries(binder, breaker, _BREAKER), *_entries(binder, retry or (), _RETRY)]
    wrapping = any(entry.name.startswith(WRAPPING_CLIENTS) for entry in entries)
    catches = {entry: _catch(binder, entry, wrapping, time_limiter) for entry in entries}
    return {each: _guess(binder, catches, each, retries=retry is not None) for each in outcomes}


def _entries(binder: Binder, levels: Sequence[Keys], roles: Mapping[str, str]) -> Iterator[_Entry]:
    for key, role in roles.items():
        # A level that lists classes drops the predicate of its base.
        lists = [index for index, level in enumerate(levels) if _DROPPED_BY.get(key) in level]
        for name, source in binder.names(levels[max(lists, default=0) :], key):
            yield _Entry(plain_name(name), key, role, source)


def _catch(binder: Binder, entry: _Entry, wrapping: bool, time_limiter: bool) -> Catch:
    if entry.name in binder.options.exceptions:
        return Catch(tuple(binder.options.exceptions[entry.name]))
    if entry.role.endswith("result"):  # Only a call that got an answer has a result.
        return Catch((), ("http_5xx",))
    if entry.key.endswith("Predicate"):
        return Catch((), SETBACKS)
    return catch_of(entry.name, wrapping_client=wrapping, time_limiter=time_limiter)


def _guess(
    binder: Binder, catches: Mapping[_Entry, Catch], outcome: Setback, *, retries: bool
) -> Effect:
    listed = {entry.role for entry in catches}
    sure = {entry.role for entry, catch in catches.items() if outcome in catch.sure}
    seen = outcome != "rejected"  # The breaker does not count its own rejections.

    def effect(guessed: frozenset[str]) -> Effect:
        roles = sure | guessed
        recorded = "record" not in listed or bool(roles & {"record", "record_result"})
        repeats = "retry" not in listed or bool(roles & {"retry", "retry_result"})
        retried = retries and repeats and "never_retry" not in roles
        return Effect(seen and recorded, seen and "ignore" in roles, retried)

    def seen_as(guessed: frozenset[str]) -> tuple[str, bool]:
        return effect(guessed).counts, effect(guessed).retried

    # All that a name can do is to put the outcome on the lists that it stands in.
    doubtful: dict[str, list[_Entry]] = {}
    for entry, catch in catches.items():
        if outcome in catch.maybe:
            doubtful.setdefault(entry.name, []).append(entry)
    adds = {name: frozenset(entry.role for entry in each) for name, each in doubtful.items()}
    reachable: dict[frozenset[str], None] = {frozenset(): None}
    for roles in dict.fromkeys(adds.values()):
        reachable |= dict.fromkeys([each | roles for each in reachable])
    distinct: dict[tuple[str, bool], frozenset[str]] = {}
    for roles in reachable:
        distinct.setdefault(seen_as(roles), roles)
    questions = [
        _question(doubtful[name][0], catches[doubtful[name][0]])
        for name, roles in adds.items()
        if any(seen_as(each) != seen_as(each | roles) for each in reachable)
    ]
    if outcome not in binder.options.outcomes:
        binder.notes += (
            f"No listed outage turns on whether {question.subject} includes "
            f"{ERROR_WORDS[outcome]}. The blind spots suppose not."
            for question in questions
        )
        return effect(frozenset())
    return effect(binder.guesses.pick(outcome, list(distinct.values()), *questions))


def _question(entry: _Entry, catch: Catch) -> Question:
    name = entry.name[:300]
    verb = "matches" if entry.key.endswith("Predicate") else "stands for"
    text = f"{entry.source.place}: which errors {name} {verb} depends on your code{catch.why}."
    return Question(f"what {name} {verb}", text, "breaker.spring.exceptions", toml_line(name, []))
