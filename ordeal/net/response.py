"""What came back from a request: an answer, or the way in which there was none."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NoReturn

from ..core.errors import ConfigError
from ..core.validate import check_depth

MAX_BODY = 16 << 20
MAX_JSON_DEPTH = 200


class Headers(Mapping[str, str]):
    """Header fields, looked up in any case. Repeats are joined with commas, as HTTP allows."""

    __slots__ = ("_values",)

    def __init__(self, fields: Iterable[tuple[str, str]] = ()) -> None:
        self._values: dict[str, list[str]] = {}
        for name, value in fields:
            self._values.setdefault(name.lower(), []).append(value)

    def __getitem__(self, name: str) -> str:
        return ", ".join(self._values[name.lower()])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"<Headers {', '.join(self)}>"  # Values can be credentials.

    def get_all(self, name: str) -> tuple[str, ...]:
        """Return each value of a field apart. `Set-Cookie` needs this: its values hold commas."""
        return tuple(self._values.get(name.lower(), ()))


@dataclass(frozen=True, slots=True)
class Response:
    """A service's answer.

    Attributes:
        body: After any content encoding, such as gzip, is undone. At most 16 MiB.
        truncated: The body was longer, and the rest was not read.
        header_lines: Each header's name and value, with repeats such as `Set-Cookie` kept apart.
    """

    status: int
    headers: Headers = field(default_factory=Headers, repr=False)
    body: bytes = field(default=b"", repr=False)
    truncated: bool = False
    header_lines: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def text(self) -> str:
        """The body as UTF-8, with U+FFFD for bytes that are not."""
        return self.body.decode("utf-8-sig", "replace")

    def json(self) -> object:
        """Parse the body as strict JSON, or raise `ValueError` with a reason that quotes none."""
        if self.truncated:
            raise ValueError(f"the body is longer than {MAX_BODY >> 20} MiB")
        if not self.body:
            raise ValueError("the body is empty")
        try:
            value: object = _DECODER.decode(self.body.decode("utf-8-sig"))
            if self.body.count(b"[") + self.body.count(b"{") > MAX_JSON_DEPTH:
                check_depth(value, "the body", MAX_JSON_DEPTH)
        except UnicodeDecodeError:
            reason = "is not UTF-8"
        except json.JSONDecodeError as error:
            reason = f"is not JSON (line {error.lineno}, column {error.colno})"
        except (RecursionError, ConfigError):
            reason = f"is nested more than {MAX_JSON_DEPTH} levels deep"
        except _NotANumber as error:
            reason = f"holds {error}, which JSON does not allow"
        except ValueError:
            reason = "holds a number too large to read"
        else:
            return value
        # Raised out here, because the errors above carry the whole body.
        raise ValueError(f"the body {reason}")


@dataclass(frozen=True, slots=True)
class NoResponse:
    """The service gave no complete answer. Unless it was refused, it may have acted all the same.

    Attributes:
        reason: "refused" is no connection; "timeout" is no whole answer by the deadline; "closed"
            is a connection that ended early; "malformed" is an answer that is not HTTP.
        detail: A phrase for a person. It holds no address and nothing that was sent or received.
        begun: Part of an answer had come.
    """

    reason: Literal["refused", "timeout", "closed", "malformed"]
    detail: str
    begun: bool = False


class _NotANumber(Exception):
    pass


def _refuse_constant(name: str) -> NoReturn:
    raise _NotANumber(name)


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError
    return number


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant, parse_float=_finite)
