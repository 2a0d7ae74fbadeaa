"""What a result keeps in memory, so that it can be turned into a guard."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..observe.observation import Kind, Observation, Parameter
from ..options import Options
from ..values.codec import Json
from ..values.terms import Term
from .records import CardRecord
from .secrets import secrets_of


@dataclass(frozen=True)
class Pinned:
    """What a guard needs beyond the card: the witness, both outcomes whole, and the new version.

    Attributes:
        owner: The object that the new version is, or is a method of.
        roots: Import roots relative to the repository, where they are known.
        secrets: Those of the process that found it.
    """

    kind: Kind
    attribute: str
    parameters: tuple[Parameter, ...]
    keywords: dict[str, str]
    case: Term
    old: Observation
    new: Observation
    relaid: bool
    target: str
    owner: Term = None
    twins: dict[str, str] = field(default_factory=dict)
    roots: tuple[str, ...] = ()
    secrets: dict[str, str] = field(default_factory=secrets_of, repr=False)


@dataclass(frozen=True)
class PinnedTest:
    """The same for a witness from a test: how to run it, and what each side gave, as JSON."""

    target: str
    recipe: dict[str, Json]
    outcomes: tuple[Json, Json]
    roots: tuple[str, ...]


class Finding(NamedTuple):
    """A witness, with all that a guard is made from. A saved card has only the first two."""

    name: str
    card: CardRecord
    pinned: Pinned | PinnedTest | None
    options: Options | None

    def outcome(self, side: str) -> str:
        seen = self.card.observations
        return (seen.old if side == "old" else seen.new).summary
