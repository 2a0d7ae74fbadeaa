"""`ordeal.compose-trace/v2`, the format that is written. docs/traces.md describes it."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from . import v1
from .actions import Action
from .failure import Failure

SCHEMA = "ordeal.compose-trace/v2"
MAX_ROUNDS = 1_000

Ending = Literal["complete", "interrupted", "error"]
Engine = Literal["compose", "processes", "custom"]


class _Part(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Stack(_Part, frozen=True):
    """What the run ran on.

    Attributes:
        engine: "custom" is a topology that a harness passed in.
        adopted: Services whose containers were the user's.
        lasting: State that a reset does not clear.
        images: The image id of each service.
        links: What each link carried, such as "postgresql" or "tls". "nothing" if it was idle.
    """

    engine: Engine
    adopted: tuple[str, ...] = ()
    lasting: tuple[str, ...] = ()
    images: dict[str, str] = {}
    links: dict[str, str] = {}

    @property
    def outliving(self) -> str:
        """The state that a reset leaves, as a phrase. Empty if there is none."""
        return ", ".join(self.lasting or [f"your container for {name}" for name in self.adopted])


class Healing(_Part, frozen=True):
    """Whether the failed request came right by itself, `seconds` after it was first sent.

    Attributes:
        rest: How long the app was left alone in a further replay, if there was one.
        needs_time: Whether the promise held in that replay.
    """

    healed: bool
    seconds: float
    rest: float | None = None
    needs_time: bool | None = None


class ReplayCount(_Part, frozen=True):
    """How often the trace was replayed when it was made, and how often its signature matched."""

    attempted: int
    reproduced: int


class File(_Part, frozen=True, kw_only=True):
    schema: str
    purpose: Literal["exploration", "replay"]
    ending: Ending
    error: str = ""
    root: str
    config: dict[str, Any]
    blockers: tuple[str, ...] = ()
    stack: Stack
    failure: Failure | None = None
    healing: Healing | None = None
    replay: ReplayCount | None = None
    rounds: Annotated[int, Meta(ge=1, le=MAX_ROUNDS)] = 1
    one_outcome: bool = False
    logs: dict[str, tuple[str, ...]] = {}
    log_times: dict[str, tuple[float, ...]] = {}
    actions: tuple[Action, ...] = ()


def from_v1(old: v1.File) -> File:
    """Every field of v1 is here under the same name. Its runs were judged with one outcome."""
    data = msgspec.to_builtins(old) | {"schema": SCHEMA, "one_outcome": True}
    return msgspec.convert(data, File)
