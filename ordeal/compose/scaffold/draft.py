"""Writing the first `ordeal.toml`."""

import json
import os
import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ...core.errors import ConfigError, HarnessError
from ...core.files import StrPath, shown_path
from ...report.document import Code, Document, Facts, Text
from ...report.verdict import ExitCode, Verdict
from ..topology.docker.command import Compose
from ..topology.docker.model import Model
from ..topology.docker.project import Project, find_project
from . import guess
from .openapi import Operation, read_operations

MAX_REQUESTS = 40
MAX_SUGGESTIONS = 10

# With no route known, all that can be asked is that the app answers, and not with a server error.
_ANY_ANSWER = (200, 204, 301, 302, 303, 307, 308, 400, 401, 403, 404, 405)

_NEXT_STEP = """\
# That shows only that the app comes back. To find lost data, add a write and a read of it:
#
# [[compose.requests]]
# name = "create_item"
# method = "POST"
# path = "/items"
# json = { title = "kettle" }
# capture = { item_id = "json.id" }
#
# [[compose.requests]]
# name = "read_item"
# path = "/items/{item_id}"
# expect_json = { "json.title" = "kettle" }"""


@dataclass(frozen=True, repr=False)
class InitResult(Verdict):
    """The config that was written.

    Attributes:
        requests: The names of the requests that will be sent.
        left_out: How many GET operations of the OpenAPI document will not be.
    """

    path: Path
    base_url: str
    health_path: str | None
    services: tuple[str, ...]
    fresh_volumes: bool
    requests: tuple[str, ...]
    left_out: int
    status: Literal["written"] = "written"

    @property
    def exit_code(self) -> ExitCode:
        return 0

    def to_dict(self) -> dict[str, object]:
        lists = {"services": list(self.services), "requests": list(self.requests)}
        return {"status": self.status, **vars(self), "path": shown_path(self.path), **lists}

    def document(self) -> Document:
        shown = shown_path(self.path)
        requests = textwrap.shorten(", ".join(self.requests), 200, placeholder=" ...")
        facts = (
            ("App", self.base_url),
            ("Health path", self.health_path or "none found"),
            ("May be disrupted", ", ".join(self.services)),
            ("Requests", requests + f" ({self.left_out} left out)" * bool(self.left_out)),
        )
        option = "" if shown == "ordeal.toml" else f" -c {shlex.quote(shown)}"
        blocks = (
            Facts(facts),
            Text("These are guesses from your files. Read them over, then run:"),
            Code(f"ordeal explore{option}"),
        )
        return Document("ordeal init", f"Wrote {shown}", "good", blocks)


def init(
    config: StrPath = "ordeal.toml",
    *,
    files: Sequence[StrPath] = (),
    openapi: StrPath | None = None,
    profiles: Sequence[str] = (),
    env_file: StrPath | None = None,
) -> InitResult:
    """Write a first config for a Compose project. An existing file is never replaced.

    Args:
        config: The file to write.
        files: The Compose files. By default, those that Compose would find from beside `config`.
        openapi: An OpenAPI or Swagger document, in JSON or YAML, to draft GET requests from.
        profiles: Compose profiles to activate.
        env_file: Variables for the Compose files, in place of `.env`.
    """
    path = Path(os.path.abspath(config))
    if os.path.lexists(path):
        raise _exists(path)
    if not path.parent.is_dir():
        raise ConfigError(f"{shown_path(path.parent)}: there is no such folder.")
    root = path.parent.resolve()

    def from_root(given: StrPath) -> str:
        place = Path(given).expanduser().absolute()
        return Path(os.path.relpath(place.parent.resolve() / place.name, root)).as_posix()

    named = [
        from_root(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)
    ]
    profiles = [profiles] if isinstance(profiles, str) else list(profiles)
    env = from_root(env_file) if env_file else None
    operations = read_operations(openapi) if openapi is not None else []
    project = find_project(root, files=named, profiles=profiles, env_file=env)
    passed_on = {
        "file": named[0] if len(named) == 1 else named,
        "profiles": profiles,
        "env_file": env,
    }
    lines, result = _draft(path, project, Compose(project).read(), operations)
    lines[2:2] = [f"{key} = {_toml(value)}" for key, value in passed_on.items() if value]
    _create(path, "\n".join(lines) + "\n")
    return result


def _draft(
    path: Path, project: Project, model: Model, operations: list[Operation]
) -> tuple[list[str], InitResult]:
    entry, *others = guess.entries(project, model)
    spared = {
        name: why
        for name, service in sorted(model.services.items())
        if service is not entry.service and (why := guess.why_spared(service, model))
    }
    health, source = _health_path(entry, operations)
    ready = [each for each in operations if not each.lacks][:MAX_REQUESTS]
    lacking = [each for each in operations if each.lacks][:MAX_SUGGESTIONS]
    left_out = len(operations) - len(ready)
    ready = ready or [
        Operation("health", health) if health else Operation("home", "/", _ANY_ANSWER)
    ]
    requests = list(_with_unique_names([*ready, *lacking]))
    mounts = (mount for service in model.services.values() for mount in service.mounts)
    result = InitResult(
        path=path,
        base_url=entry.url(project),
        health_path=health,
        services=tuple(sorted(model.services.keys() - spared.keys())),
        fresh_volumes=any(
            each.kind == "volume" and each.source and each.writable for each in mounts
        ),
        requests=tuple(each.name for each in requests if not each.lacks),
        left_out=left_out,
    )
    also = ", ".join(dict.fromkeys(each.url(project) for each in others[:4]))
    not_listed = ", ".join(f"{name} ({why})" for name, why in spared.items())
    lines = [
        "# Run with: ordeal explore",
        "[compose]",
        *_comment(f"The service {entry.service.name}." + f" Also published: {also}" * bool(also)),
        f"base_url = {_toml(result.base_url)}",
        "",
        *_comment(f"The app is ready once this answers 2xx. {source}"),
        f"health_path = {_toml(health)}" if health else '# health_path = "/health"',
        "",
        *_comment("Only these are disrupted." + f" Left alone: {not_listed}." * bool(spared)),
        f"services = {_toml(result.services)}",
        '# faults = ["kill", "restart", "stop", "pause", "partition"]',
        "",
        *_comment(
            "True tests a private copy of the stack, on empty stand-ins for its named volumes, so "
            "your data is not touched and each replay starts clean."
        ),
        f"fresh_volumes = {_toml(result.fresh_volumes)}",
    ]
    for request in requests:
        lines += ["", *_request(request)]
    if unlisted := left_out - len(lacking):
        lines += ["", f"# The OpenAPI document has {unlisted} more GET operations."]
    return [*lines, "", _NEXT_STEP], result


def _health_path(entry: guess.Entry, operations: list[Operation]) -> tuple[str | None, str]:
    """Return the path, and a sentence on where it was found."""
    if path := guess.checked_path(entry):
        return path, "From the service's health check."
    for word in guess.HEALTH_WORDS:
        for each in operations:
            if not each.lacks and each.path.rstrip("/").endswith(f"/{word}"):
                return each.path, "From the OpenAPI document."
    if routed := guess.routed_path(entry.service):
        return routed[0], f"Seen in {routed[1]}."
    return None, "Unset, any answer below 500 from / will do."


def _with_unique_names(operations: list[Operation]) -> Iterator[Operation]:
    uses = Counter[str]()
    for each in operations:
        uses[each.name] += 1
        # No name from a document has a hyphen, so a numbered one cannot clash.
        yield each if uses[each.name] == 1 else replace(each, name=f"{each.name}-{uses[each.name]}")


def _request(request: Operation) -> list[str]:
    lines = [
        "[[compose.requests]]",
        f"name = {_toml(request.name)}",
        f"path = {_toml(request.path)}",
    ]
    if codes := request.statuses:
        lines.append(f"expect_status = {_toml(codes[0] if len(codes) == 1 else codes)}")
    if request.lacks:
        return [*_comment(f"This {request.lacks}."), *(f"# {line}" for line in lines)]
    return lines


def _comment(text: str) -> list[str]:
    printable = "".join(each if each.isprintable() else " " for each in text)
    return [
        f"# {line}"
        for line in textwrap.wrap(printable, 98, break_long_words=False, break_on_hyphens=False)
    ]


def _toml(value: object) -> str:
    """Text, numbers, booleans and lists of them are spelt in TOML as they are in JSON."""
    return re.sub("\x7f", r"\\u007f", json.dumps(value, ensure_ascii=False))


def _exists(path: Path) -> ConfigError:
    return ConfigError(
        f"{shown_path(path)} exists already, and was left as it is. To see a fresh draft, write it "
        "under another name: ordeal init -c draft.toml"
    )


def _create(path: Path, text: str) -> None:
    made = False
    try:
        with open(path, "xb") as file:
            made = True
            file.write(text.encode(errors="replace"))
    except FileExistsError:
        raise _exists(path) from None
    except OSError as error:
        if made:  # Half a draft would stand in the way of the next try.
            with suppress(OSError):
                path.unlink()
        raise HarnessError(f"{shown_path(path)}: cannot be written: {error.strerror}") from None
