"""One entry of `[[compose.requests]]`: what is sent, and the promises that its answer must keep."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from ...core.errors import ConfigError, did_you_mean
from ...core.validate import Seconds, plain_json, validate_fields
from . import selectors, templates
from .templates import UNIQUE

if TYPE_CHECKING:
    Function = str | Callable[..., object] | None
    Json = object
else:  # msgspec reads these annotations, and has no type for a callable.
    Function = Json = Any

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
METHODS = (*SAFE_METHODS, "POST", "PUT", "PATCH", "DELETE", "QUERY", "PURGE")

Status = Annotated[int, Meta(ge=100, le=599)]
Effect = Literal["read", "write", "delete"]
Tally = Literal["count", "last", "each"]


class Pattern(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A capture from text: the first group of `regex`, or the whole match if it has none."""

    regex: str
    of: str = "text"


class Upload(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One file of a multipart body."""

    content: str
    filename: str = "upload"
    type: str = "application/octet-stream"


class Request(
    Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, dict=True
):
    """An HTTP request, a Python function or a command, and what a right answer looks like.

    In what is sent and in expected values, `{name}` takes scenario state, `{unique}` is new for
    each send, and `${NAME}` takes the environment. docs/configuration.md describes each setting.
    """

    name: str = ""
    method: str = "GET"
    path: str = "/"
    base_url: str | None = None
    headers: Mapping[str, Json] = {}
    json: Json = None
    form: Mapping[str, Json] | None = None
    files: Mapping[str, Upload | str] = {}
    body: str | None = None
    call: Function = None
    exec: str | Sequence[str] = ()
    service: str | None = None
    expect_status: Status | Sequence[Status] | None = None
    expect_json: Mapping[str, Json] = {}
    expect_history: Mapping[str, Mapping[Tally, str]] = {}
    capture: Mapping[str, str | Pattern] = {}
    requires: str | Sequence[str] = ()
    check: Function = None
    effect: Effect | None = None
    faultable: bool | None = None
    setup: bool = False
    once: bool = False
    within: Seconds | None = None
    recheck: bool = False

    def __post_init__(self) -> None:
        if not self.name:
            structs.force_setattr(self, "name", self.label.partition("?")[0])
        try:
            validate_fields(self)
            self._normalize()
            self._check_message()
            self._check_promises()
        except ConfigError as error:
            raise ConfigError(f"request {self.name!r}: {error}") from None

    def _normalize(self) -> None:
        path = self.path.strip()
        if re.match(r"\w+://", path):
            raise ConfigError("path is a whole URL. Give only the part after base_url.")
        as_written = path.startswith("/") or re.fullmatch(rf"\{{{templates.NAME}\}}", path)
        headers = plain_json(self.headers, "headers")
        expected = selectors.flatten(plain_json(self.expect_json, "expect_json"))
        for field, value in {
            "method": self.method.strip().upper(),
            "path": path if as_written else f"/{path}",
            "headers": {name: templates.as_text(value) for name, value in headers.items()},
            "json": plain_json(self.json, "json"),
            "form": plain_json(self.form, "form"),
            "files": {k: Upload(v, k) if isinstance(v, str) else v for k, v in self.files.items()},
            # Sorted, so that a formatter cannot change which broken promise a message names.
            "expect_json": dict(sorted(expected, key=lambda pair: pair[0])),
            "expect_history": dict(sorted(self.expect_history.items())),
            "capture": dict(sorted(self.capture.items())),
            "requires": (self.requires,) if isinstance(self.requires, str) else self.requires,
        }.items():
            structs.force_setattr(self, field, value)

    def _check_message(self) -> None:
        if self.method not in METHODS:
            raise ConfigError(f"method is {self.method!r}. {did_you_mean(self.method, METHODS)}")
        check_headers(self.headers)
        if isinstance(self.exec, str):
            raise ConfigError('exec is one text. Give its words as a list: ["psql", "-c", "..."].')
        if bool(self.exec) != bool(self.service):
            raise ConfigError("exec and service go together: the command, and where it runs.")
        bodies = {"json": self.json, "form": self.files or self.form, "body": self.body}
        given = [key for key, value in bodies.items() if value is not None]
        http = given or self.headers or self.base_url or (self.method, self.path) != ("GET", "/")
        kinds = {"call": self.call, "exec": self.exec, "an HTTP request's settings": http}
        for chosen in (given, [kind for kind, value in kinds.items() if value]):
            if len(chosen) > 1:
                raise ConfigError(f"it has both {chosen[0]} and {chosen[1]}. Keep one.")
        for key in ("check", "call"):
            value = getattr(self, key)
            named = isinstance(value, str) and re.fullmatch(r"[\w.]+:[\w.]+", value)
            if not (value is None or named or callable(value)):
                raise ConfigError(f"{key} is {value!r}: expected 'module:function'.")

    def _check_promises(self) -> None:
        if self.expect_status == ():
            raise ConfigError("expect_status is an empty list, which no answer could match.")
        for selector in (*self.expect_json, *self.expect_history, *self.sources.values()):
            selectors.split(selector)
        for selector, tally in self.expect_history.items():
            if len(tally) != 1:
                raise ConfigError(f"expect_history.{selector} needs one of count, last and each.")
        for name, source in self.capture.items():
            if not re.fullmatch(templates.NAME, name):
                raise ConfigError(f"capture has {name!r}, which cannot be used as a {{name}}.")
            try:
                re.compile(source.regex if isinstance(source, Pattern) else "")
            except re.error as error:
                raise ConfigError(f"capture.{name}.regex is not valid: {error}.") from None
        if (self.within or self.recheck) and not self.repeatable:
            raise ConfigError(
                f"{'within' if self.within else 'recheck'} would repeat a write that is not "
                'faultable. Put it on a request that reads the result, set effect = "read" if it '
                "only reads, or faultable = true if repeating is safe."
            )
        if self.once and self.safe:
            raise ConfigError("once is a promise about a write, and this only reads.")
        _ = self.needs  # Parses every template.

    def __repr__(self) -> str:
        return f"Request(name={self.name!r}, method={self.method!r}, ...)"

    @property
    def label(self) -> str:
        """What it does, as it was written."""
        if self.call:
            return (
                self.call if isinstance(self.call, str) else getattr(self.call, "__name__", "call")
            )
        if self.exec:
            return f"{self.exec[0]} in {self.service}"
        return f"{self.method} ".upper() + str(self.path)

    @property
    def does(self) -> Effect:
        """`effect`, with its default worked out. A function or a command is taken to write."""
        if self.effect:
            return self.effect
        if self.call or self.exec or self.method not in SAFE_METHODS:
            return "delete" if self.method == "DELETE" else "write"
        return "read"

    @property
    def safe(self) -> bool:
        """Whether it only reads."""
        return self.does == "read"

    @property
    def repeatable(self) -> bool:
        """Whether the same send may be made again."""
        return self.safe if self.faultable is None else self.faultable

    @cached_property
    def content(self) -> list[object]:
        """The templates that say what it is about: all that is sent but the headers."""
        uploads = [
            structs.astuple(file) for file in self.files.values() if not isinstance(file, str)
        ]
        return [self.path, self.json, self.form, uploads, self.body, self.exec]

    @cached_property
    def inputs(self) -> list[object]:
        """The templates that make up what is sent."""
        return [self.content, list(self.headers.values()), self.base_url]

    @cached_property
    def templates(self) -> list[object]:
        return [self.inputs, list(self.expect_json.values())]

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The state that must exist before it can be sent."""
        return tuple(sorted({*templates.names(self.templates), *self.requires} - {UNIQUE}))

    @cached_property
    def sources(self) -> Mapping[str, str]:
        """For each capture that is read from the answer, the path that it is read from."""
        return {
            name: source.of if isinstance(source, Pattern) else source
            for name, source in self.capture.items()
            if source != UNIQUE
        }

    @cached_property
    def statuses(self) -> Sequence[int]:
        """The codes that it accepts."""
        if self.expect_status is None:
            return range(200, 300)
        return (self.expect_status,) if isinstance(self.expect_status, int) else self.expect_status

    @cached_property
    def properties(self) -> tuple[str, ...]:
        """Its promises, by the names that the coverage table uses."""
        return (
            "status",
            *self.expect_json,
            *(f"history:{selector}" for selector in self.expect_history),
            *(f"capture:{name}" for name in self.sources),
            *(key for key in ("check", "once") if getattr(self, key)),
        )


def check_headers(headers: Mapping[str, object]) -> None:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ConfigError(f"headers has {name!r}, which is not a header's name.")
        if re.search(r"[\r\n\0]", str(value)):
            raise ConfigError(f"headers.{name} has a line break in it.")
