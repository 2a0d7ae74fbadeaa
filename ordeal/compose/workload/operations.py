"""The workload as tactics and checkers see it: what each operation needs, gives and does."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...core.errors import ConfigError, did_you_mean
from ...core.secrets import credential_shaped
from . import selectors, templates
from .request import Effect, Request
from .templates import UNIQUE


@dataclass(frozen=True, kw_only=True, eq=False)
class Operation:
    """A request, a Python function or a command. Nothing here says which.

    Attributes:
        needs: The state that must exist before it is sent, and `gives` the state that it captures.
        sends: The captured names that go out with it.
        subjects: Those that say which thing it is about, as an id does and a token does not.
        removes: The name whose thing is gone after a delete.
        family: Operations of one family are likely to touch the same data.
        entry: Where it is sent, if that is not the app's `base_url`.
        repeatable: Whether the same send may be made again.
        in_faults: Whether it may be sent while a fault is in place.
    """

    name: str
    needs: tuple[str, ...]
    effect: Effect
    gives: tuple[str, ...]
    sends: tuple[str, ...]
    subjects: tuple[str, ...]
    removes: str | None
    family: str
    entry: str | None
    repeatable: bool
    in_faults: bool
    setup: bool
    once: bool
    recheck: bool
    within: float | None

    @property
    def reads(self) -> bool:
        return self.effect == "read"


class Workload:
    """A config's operations, and how they relate.

    Attributes:
        ops: By name, in their written order.
        setup: What is sent once on each fresh stack.
        flow: The others, in their written order, except that each comes after what it needs.
        fixed: The names that keep one value for as long as a stack lives.
    """

    def __init__(
        self, requests: Sequence[Request], initial: Collection[str], headers: Mapping[str, object]
    ) -> None:
        self._requests = {request.name: request for request in requests}
        changing = {name for request in requests if not request.setup for name in request.capture}
        early = {name for request in requests if request.setup for name in request.capture}
        self.fixed = {*initial, *early} - changing
        shared = set(templates.names(list(headers.values()))) - {UNIQUE}
        self.ops, known = {}, set(initial)
        for request in requests:
            # A default header waits for its value: it is left off the request that captures that,
            # and off the setup before it.
            carried = set() if shared & {*request.capture} else shared
            carried = shared & known if request.setup else carried
            self.ops[request.name] = self._operation(request, carried)
            known.update(request.capture if request.setup else ())
        given = {*initial, *early, *changing}
        self.setup = _ordered([op for op in self.ops.values() if op.setup], {*initial}, given)
        rest = [op for op in self.ops.values() if not op.setup]
        self.flow = _ordered(rest, {*initial, *early}, given)
        self.producers = {name: op for op in reversed(self.flow) for name in op.gives}
        self._check_tallies()

    def _operation(self, request: Request, shared: set[str]) -> Operation:
        about = templates.names(request.content) + list(request.requires if request.call else ())
        about = [name for name in about if name != UNIQUE and name not in self.fixed]
        sent = {*about, *templates.names(request.inputs), *shared} - self.fixed - {UNIQUE}
        in_path = [name for name in templates.names(request.path) if name in about]
        return Operation(
            name=request.name,
            needs=tuple(sorted({*request.needs, *shared})),
            effect=request.does,
            gives=tuple(request.capture),
            sends=tuple(sorted(sent)),
            subjects=tuple(sorted({name for name in about if not credential_shaped(name)})),
            removes=next(reversed(in_path or about), None) if request.does == "delete" else None,
            family=request.service or request.path.strip("/").partition("?")[0].partition("/")[0],
            entry=request.service or request.base_url,
            repeatable=request.repeatable,
            in_faults=request.faultable is not False and not request.setup,
            setup=request.setup,
            once=request.once,
            recheck=request.recheck,
            within=request.within,
        )

    def _check_tallies(self) -> None:
        writes = [name for name, op in self.ops.items() if not op.reads]
        for request in self._requests.values():
            for selector, tally in request.expect_history.items():
                [(how, name)] = tally.items()
                place = f"request {request.name!r}: expect_history.{selector}.{how} is {name!r}"
                if name not in writes:
                    raise ConfigError(f"{place}, which is no write. {did_you_mean(name, writes)}")
                if how != "count" and not self._varies(self._requests[name]):
                    raise ConfigError(
                        f"{place}, which sends no {{unique}}, so its writes cannot be told apart."
                    )

    def _varies(self, request: Request) -> bool:
        return bool(request.call) or UNIQUE in templates.names(request.inputs)

    def shared(self, one: Operation, other: Operation) -> tuple[str, ...]:
        """Return the names whose values say whether two operations are about the same thing."""
        known = {*other.needs, *other.gives}
        subjects = tuple(name for name in one.subjects if name in known)
        return subjects or tuple(name for name in one.sends if name in known)

    def expected(self, name: str) -> set[str]:
        """Return the state that an operation expects to be answered with."""
        return set(templates.names(list(self._requests[name].expect_json.values())))

    def tallied(self, read: Operation) -> set[str]:
        """Return the writes that a read's `expect_history` is about."""
        tallies = self._requests[read.name].expect_history.values()
        return {name for tally in tallies for name in tally.values()}

    @cached_property
    def logins(self) -> frozenset[str]:
        """The writes whose captures only let others in. A second one may void the first."""
        needed = {name for op in self.flow for name in op.needs}
        data = {name for op in self.flow for name in op.subjects}
        for request in self._requests.values():
            data.update(self.expected(request.name), request.requires)
        return frozenset(
            op.name
            for op in self.flow
            if not op.reads and needed & {*op.gives} and not data & {*op.gives}
        )

    @cached_property
    def data_reads(self) -> frozenset[str]:
        """The reads that would notice if something that the workload wrote were lost."""
        writes = [op for op in self.ops.values() if not op.reads and op.name not in self.logins]
        written = {name for op in writes for name in op.gives if not credential_shaped(name)}
        return frozenset(
            request.name
            for request in self._requests.values()
            if request.safe
            and writes
            and (
                request.expect_history
                or request.check
                or request.call
                or written & {*request.needs}
                or request.expect_json
            )
        )

    @cached_property
    def restated(self) -> Mapping[str, tuple[str, ...]]:
        """For each write that always sends the same, the reads that promise just what it sent.

        Such a read cannot tell the latest write from an earlier one, or from no write at all.
        """
        steady = [r for r in self._requests.values() if not (self.ops[r.name].sends or r.setup)]
        reads = [r for r in steady if r.safe and (r.expect_json or r.check)]
        subjects = {name for op in self.flow for name in op.subjects}
        found = {
            write.name: tuple(read.name for read in reads if self._restates(write, read))
            for write in steady
            # One that makes a new thing each time always changes something.
            if write.does == "write" and not (self._varies(write) or subjects & {*write.capture})
        }
        return {name: names for name, names in found.items() if names}

    def _restates(self, write: Request, read: Request) -> bool:
        if not {*self.fixed, *write.capture}.issuperset(self.ops[read.name].needs):
            return False
        same_place = write.method in ("PUT", "PATCH") and read.path == write.path
        if same_place or self.expected(read.name) & {*write.capture}:
            return True
        related = read.requires or self.ops[read.name].family == self.ops[write.name].family
        expected = {selectors.split(path)[-1]: value for path, value in read.expect_json.items()}
        sent = set(_leaves([write.json, write.form, write.body]))
        values = {value for _, value in sent}
        return any(leaf in sent or (related and leaf[1] in values) for leaf in _leaves(expected))


def _leaves(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    """Yield each number and text in a JSON value, after the nearest key."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, key)
    elif value is not None and not isinstance(value, bool):
        yield key, value


def _ordered(waiting: list[Operation], known: set[str], given: set[str]) -> tuple[Operation, ...]:
    ordered = []
    while waiting:
        ready = next((i for i, op in enumerate(waiting) if known.issuperset(op.needs)), None)
        if ready is None:
            raise ConfigError(_why_never(waiting, known, given))
        ordered.append(waiting.pop(ready))
        known.update(ordered[-1].gives)
    return tuple(ordered)


def _why_never(waiting: list[Operation], known: set[str], given: set[str]) -> str:
    for op in waiting:
        for name in op.needs:
            if name not in given:
                return (
                    f"request {op.name!r} needs {{{name}}}, which neither initial_state nor "
                    f"a capture gives. {did_you_mean(name, sorted(given))}"
                )
    op = waiting[0]
    name = next(name for name in op.needs if name not in known)
    if op.setup and not any(name in other.gives for other in waiting):
        return f"request {op.name!r} is setup, so the one that captures {{{name}}} must be too."
    return (
        f"request {op.name!r} can never be sent: the requests that capture "
        f"{{{name}}} wait for each other. Give a first value in initial_state."
    )
