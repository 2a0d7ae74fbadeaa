"""What is asked of a side, and what it answers, wherever it runs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from ..values.terms import Term, packed
from .reasons import Reason

if TYPE_CHECKING:
    from .limits import Limit
    from .probe import Signals

STUCK = ("timeout", "memory")

Kind = Literal["function", "constructor", "method", "property", "setter"]


class Parameter(NamedTuple):
    """`kind` is "self" for the object that a method is called on, else how it is passed."""

    name: str
    kind: str
    optional: bool = False
    annotation: str = ""


class Twist(NamedTuple):
    """Circumstances other than the usual, which no witness can record.

    Attributes:
        earlier: An input to run first, whose effects the call then meets.
        further: Follow an iterator well past `max_items`.
        interrupted: Answer a generator and close it early, or raise inside a `with`.
        variable: An environment variable, and the value that it has for the call.
    """

    earlier: Term = None
    further: bool = False
    interrupted: bool = False
    variable: tuple[str, str] | None = None


USUAL = Twist()


class Request(NamedTuple):
    """Inputs to run, each with whether its comparisons are wanted.

    Attributes:
        plain: Run the original code, without probes.
        before: Also look at the arguments before the call.
        constants: Values of the code's own, with which to try a function that is returned.
    """

    cases: Sequence[tuple[Term, bool]]
    limit: "Limit"
    plain: bool = False
    before: bool = False
    twist: Twist = USUAL
    constants: tuple[Term, ...] = ()


class Observation(NamedTuple):
    """What one call did.

    Attributes:
        kind: An outcome: "returned", "raised", "timeout", "memory" or "crashed". Or why there is
            none: "unbuilt" (making the input raised), "skipped", or "failed" (a fault that ends
            the comparison, such as a normalizer that raises).
        value: The frozen result, the error, or the reason.
        after: All else that is compared, such as "argument rows", each frozen. What did not
            happen, such as "warnings", is left out.
        before: The same for arguments made by a side's own classes, before the call.
        where: The file and line that raised.
        deliberate: The exception came from a `raise` statement in the compared code.
        raw: The result itself, for a custom comparator.
        blind: Types in the result whose content could not be seen.
        aside: What makes no witness, but no match either if it differs, by the code of its reason.
        lasting: The labels of the state that the call changed, which a later call could meet.
        why: For "skipped", the reason.
    """

    kind: str
    value: bytes
    after: tuple[tuple[str, bytes], ...] = ()
    before: tuple[tuple[str, bytes], ...] = ()
    where: tuple[str, int] | None = None
    deliberate: bool = False
    raw: Any = None
    blind: tuple[str, ...] = ()
    signals: "Signals | None" = None
    seconds: float = 0.0
    aside: tuple[tuple[str, bytes], ...] = ()
    lasting: tuple[str, ...] = ()
    why: Reason | None = None


class Side(Protocol):
    """Somewhere that one version runs. Two sides can work at once between `start` and `finish`."""

    def start(self, request: Request) -> None: ...

    def finish(self) -> list[Observation]:
        """Return observations for at least the first case, in order."""

    def renew(self) -> None:
        """Forget what earlier calls left behind, where that is possible."""

    def close(self) -> None: ...


def reason(kind: str, text: str) -> Observation:
    return Observation(kind, packed(("note", text, ())))


def skipped(why: Reason) -> Observation:
    return reason("skipped", why.what)._replace(why=why)
