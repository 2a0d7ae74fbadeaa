"""Expected values that a write of unknown outcome, or a raced one, may rightly have changed.

A request that expects `{title}` is sent with the title of one write. Where another write to the
same thing timed out, or ran at the same time, its title is as right an answer.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from ..history.entries import Answer, Breach, History
from ..workload import selectors, templates
from ..workload.operations import Operation
from ..workload.templates import UNIQUE
from .answers import expectation


def in_doubt(history: History, id: int, answer: Answer, breach: Breach) -> bool:
    """Whether some rival write explains a value that was not the expected one."""
    if history.one_outcome or breach.kind != "unexpected_json":
        return False
    call = history.call(id)
    if breach.property == "check":
        names = history.config.workload.producers if breach.found else ()
        return any(True for name in names for _ in _rivals(history, id, answer, name))
    template = history.config.operations[call.name].expect_json[breach.property]
    for name in set(templates.names(template)) & call.uses.keys():
        for rival in _rivals(history, id, answer, name):
            if name not in rival:
                return True
            lookup = templates.lookup_in(history.variables, {**answer.state, **rival})
            if selectors.same(breach.found, expectation(breach.property, template, lookup)):
                return True
    return False


def _rivals(history: History, id: int, answer: Answer, name: str) -> Iterator[Mapping[str, object]]:
    """Yield the known captures of each write that may have had the last word on `name`."""
    workload, call = history.config.workload, history.call(id)
    op = workload.ops[call.name]
    if name in op.sends:
        return
    source = call.uses.get(name, max(call.uses.values(), default=0))
    since = history.settings[source].episode or source
    for write in workload.flow:
        if write.reads or name not in write.gives:
            continue
        request = history.config.operations[write.name]
        about = {key: answer.state[key] for key in workload.shared(op, write)}
        if made := about.keys() - {*write.needs}:
            if not _reuses(history, write, sorted(made)):
                continue  # It makes a new thing each time.
            about = {key: value for key, value in about.items() if key not in made}
        for other in history.about(write.name, about):
            entry, seen = history.ended.get(other), history.answer(other)
            if other in (id, source) or not (entry and seen) or entry.kind == "fail":
                continue
            if entry.kind == "ok":
                raced = history.steps[other].client and other >= since
                # A replay may see a write acknowledged that was refused when it was recorded.
                unsure = history.settings[other].faults or history.call(other).tentative
                if raced or (unsure and other > source):
                    yield dict(seen.captured)
            elif request.capture[name] == UNIQUE:
                own = [key for key, origin in request.capture.items() if origin == UNIQUE]
                yield from (dict.fromkeys(own, unique) for unique in seen.uniques)
            elif other >= since:
                yield {}


def _reuses(history: History, write: Operation, names: list[str]) -> bool:
    """Whether a write, sent alone, gives the same thing again, as one that gets or creates does."""
    alone = (
        history.captured(id) for id in history.calls[write.name] if not history.steps[id].client
    )
    given = [[captured[name] for name in names] for captured in alone if captured]
    return any(one == other for one, other in pairwise(given))
