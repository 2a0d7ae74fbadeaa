"""A broken promise, and the signature by which a replay is matched to it."""

from hashlib import sha256
from typing import Literal

from msgspec import Struct, json

FailureKind = Literal[
    "readiness_timeout",
    "request_error",
    "unexpected_status",
    "invalid_json",
    "unexpected_json",
    "capture_error",
    "broken_history",
    "not_drained",
]

_encode = json.Encoder().encode


class Failure(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    """What broke, and where in the trace.

    Attributes:
        message: The promise, with nothing in it that varies from run to run.
        action_index: The place in `Trace.actions`, from 0.
        detail: What was observed. It is shown, but is no part of the signature.
    """

    kind: FailureKind
    message: str
    action_index: int
    action_name: str
    detail: str = ""

    @property
    def signature(self) -> str:
        """SHA-256 of the compact JSON array of kind, message, action index and action name."""
        return sha256(
            _encode((self.kind, self.message, self.action_index, self.action_name))
        ).hexdigest()

    def to_dict(self) -> dict[str, object]:
        """Return the fields and the signature as JSON data."""
        fields = {name: getattr(self, name) for name in self.__struct_fields__}
        return {**fields, "signature": self.signature}
