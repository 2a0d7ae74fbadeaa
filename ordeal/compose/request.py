"""One operation of the workload, and the promises that its answer must keep."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta, Struct, structs

from ..core.errors import ConfigError, did_you_mean
from . import selectors, templates
from .settings import Seconds, plain_json, validate_fields

if TYPE_CHECKING:
    from ..net.http import Response

    Check = str | Callable[[Response], object] | None
    Json = object
else:  # msgspec reads these annotations, and has no type for a callable.
    Check = Json = Any

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
METHODS = (*SAFE_METHODS, "POST", "PUT", "PATCH", "DELETE", "QUERY", "PURGE")

Status = Annotated[int, Meta(ge=100, le=599)]


class Request(
    Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, dict=True
):
    """An HTTP request and what a right answer looks like.

    In `path`, `headers`, `json` and expected values, `{name}` takes scenario state and `${NAME}`
    takes the environment at send time.

    Attributes:
        name: How reports call it. By default, the method and the path.
        json: The body, or None for no body.
        expect_status: A code or several. None accepts any 2xx.
        expect_json: Expected values by path, such as `{"json.items.0.id": 7}`.
        capture: State to keep, as a name and the path that it is read from.
        requires: Names that must have been captured first, besides those in the templates.
        check: A predicate over the response, or "module:function".
        faultable: Whether it may be repeated. None means yes for GET, HEAD and OPTIONS only.
        within: Seconds in which the promises must come true, polled. None means at once.
        recheck: After each recovery, repeat it for every value captured so far.
    """

    name: str = ""
    method: str = "GET"
    path: str = "/"
    headers: Mapping[str, Json] = {}
    json: Json = None
    expect_status: Status | Sequence[Status] | None = None
    expect_json: Mapping[str, Json] = {}
    capture: Mapping[str, str] = {}
    requires: str | Sequence[str] = ()
    check: Check = None
    faultable: bool | None = None
    within: Seconds | None = None
    recheck: bool = False

    def __post_init__(self) -> None:
        if not self.name:
            unnamed = f"{self.method} ".upper() + str(self.path).partition("?")[0]
            structs.force_setattr(self, "name", unnamed)
        try:
            validate_fields(self)
            self._normalize()
            self._check()
        except ConfigError as error:
            raise ConfigError(f"request {self.name!r}: {error}") from None

    def _normalize(self) -> None:
        path = self.path.strip()
        if re.match(r"\w+://", path):
            raise ConfigError("path is a whole URL. Give only the part after base_url.")
        headers = plain_json(self.headers, "headers")
        expected = selectors.flatten(plain_json(self.expect_json, "expect_json"))
        for field, value in {
            "method": self.method.strip().upper(),
            "path": path if path.startswith("/") else f"/{path}",
            "headers": {name: templates.as_text(value) for name, value in headers.items()},
            "json": plain_json(self.json, "json"),
            # Sorted, so that a formatter cannot change which broken promise a message names.
            "expect_json": dict(sorted(expected, key=lambda pair: pair[0])),
            "capture": dict(sorted(self.capture.items())),
            "requires": (self.requires,) if isinstance(self.requires, str) else self.requires,
        }.items():
            structs.force_setattr(self, field, value)

    def _check(self) -> None:
        if self.method not in METHODS:
            raise ConfigError(f"method is {self.method!r}. {did_you_mean(self.method, METHODS)}")
        if self.expect_status == ():
            raise ConfigError("expect_status is an empty list, which no answer could match.")
        for name, value in self.headers.items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
                raise ConfigError(f"headers has {name!r}, which is not a header's name.")
            if re.search(r"[\r\n\0]", str(value)):
                raise ConfigError(f"headers.{name} has a line break in it.")
        for selector in (*self.expect_json, *self.capture.values()):
            selectors.split(selector)
        for name in self.capture:
            if not re.fullmatch(templates.NAME, name):
                raise ConfigError(f"capture has {name!r}, which cannot be used as a {{name}}.")
        named = isinstance(self.check, str) and re.fullmatch(r"[\w.]+:[\w.]+", self.check)
        if not (self.check is None or named or callable(self.check)):
            raise ConfigError(f"check is {self.check!r}: expected 'module:function'.")
        if (self.within or self.recheck) and not self.repeatable:
            raise ConfigError(
                f"{'within' if self.within else 'recheck'} would repeat a {self.method} that is "
                "not faultable. Put it on a request that reads the result, or set "
                "faultable = true if repeating is safe."
            )
        _ = self.needs  # Parses every template.

    def __repr__(self) -> str:
        return f"Request(name={self.name!r}, method={self.method!r}, ...)"

    @property
    def safe(self) -> bool:
        """Whether it only reads."""
        return self.method in SAFE_METHODS

    @property
    def repeatable(self) -> bool:
        """`faultable`, with its default worked out."""
        return self.safe if self.faultable is None else self.faultable

    @cached_property
    def inputs(self) -> list[object]:
        """The templates that make up what is sent."""
        return [self.path, list(self.headers.values()), self.json]

    @cached_property
    def templates(self) -> list[object]:
        return [self.inputs, list(self.expect_json.values())]

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The state that must exist before it can be sent."""
        named = (part.text for part in templates.placeholders(self.templates, "state"))
        return tuple(sorted({*named, *self.requires}))

    @cached_property
    def statuses(self) -> Sequence[int]:
        """The codes that it accepts."""
        if self.expect_status is None:
            return range(200, 300)
        return (self.expect_status,) if isinstance(self.expect_status, int) else self.expect_status

    @cached_property
    def properties(self) -> tuple[str, ...]:
        """Its promises, by the names that the coverage table uses."""
        captures = (f"capture:{name}" for name in self.capture)
        return ("status", *self.expect_json, *captures, *(["check"] if self.check else []))
