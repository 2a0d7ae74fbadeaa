"""`ordeal.compose-trace/v1`, exactly as it was released. Nothing here may change.

Guards hold the digest of this encoding, so these types are shared with no later version.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Wait = Annotated[float, Meta(ge=0, le=604_800)]

_ZERO = 0.0


class _Part(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class _Action(_Part, frozen=True, gc=False, tag_field="do"):
    pass


class Start(_Action, frozen=True, gc=False, tag="start"):
    at: float = _ZERO
    seconds: float = _ZERO


class Send(_Action, frozen=True, gc=False, tag="request"):
    name: str
    uses: dict[str, int] = {}
    timeout: Wait | None = None
    window: bool = False
    at: float = _ZERO
    seconds: float = _ZERO
    path: str = ""
    status: int | None = None
    error: Literal["refused", "timeout", "closed", "malformed", "unsendable", "skipped"] | None = (
        None
    )
    body: str = ""
    polls: int = 1
    captured: dict[str, str | int | float | bool | None] = {}
    broken: tuple[str, ...] = ()


class Inject(_Action, frozen=True, gc=False, tag="inject"):
    fault: str
    service: str | None = None
    replica: Annotated[int, Meta(ge=1)] = 1
    wait: Wait = _ZERO
    at: float = _ZERO
    seconds: float = _ZERO


class Restore(_Action, frozen=True, gc=False, tag="restore"):
    fault: str
    service: str | None = None
    held: Wait = _ZERO
    rest: Wait = _ZERO
    at: float = _ZERO
    seconds: float = _ZERO
    landed: bool = False
    note: str = ""


class Stack(_Part, frozen=True):
    engine: Literal["compose", "processes", "custom"]
    adopted: tuple[str, ...] = ()
    lasting: tuple[str, ...] = ()
    images: dict[str, str] = {}


class Failure(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Literal[
        "readiness_timeout",
        "request_error",
        "unexpected_status",
        "invalid_json",
        "unexpected_json",
        "capture_error",
    ]
    message: str
    action_index: int
    action_name: str
    detail: str = ""


class Healing(_Part, frozen=True):
    healed: bool
    seconds: float


class ReplayCount(_Part, frozen=True):
    attempted: int
    reproduced: int


class File(_Part, frozen=True, kw_only=True):
    schema: str
    purpose: Literal["exploration", "replay"]
    ending: Literal["complete", "interrupted", "error"]
    error: str = ""
    root: str
    config: dict[str, Any]
    blockers: tuple[str, ...] = ()
    stack: Stack
    failure: Failure | None = None
    healing: Healing | None = None
    replay: ReplayCount | None = None
    logs: dict[str, tuple[str, ...]] = {}
    actions: tuple[Start | Send | Inject | Restore, ...] = ()
