"""What a checker can say."""

from dataclasses import dataclass

from ..history.failure import Failure


@dataclass(frozen=True, slots=True)
class Holds:
    """Nothing is broken. `excused` are promises that were not kept, and did not have to be."""

    excused: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Broken:
    """A promise broke. `properties` names all that the step broke, as coverage does."""

    failure: Failure
    properties: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Unknown:
    """The history supports no claim. `service` is one whose log may say why."""

    reason: str
    service: str | None = None


Verdict = Holds | Broken | Unknown

HOLDS = Holds()
