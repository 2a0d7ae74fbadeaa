"""Writing the first `ordeal.toml`."""

import os
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...core.errors import ConfigError, HarnessError
from ...core.files import StrPath, shown_path
from ...report.document import Block, Code, Document, Facts, Text
from ...report.verdict import ExitCode, Verdict
from ..topology.docker.model import Model
from ..topology.docker.project import Project
from ..topology.docker.reading import read_model
from . import services
from .drafts import Draft, comment, toml
from .health import health_path, way_through
from .links import LinkDraft, draft_links
from .openapi import find_document, read_api
from .sources import build_context
from .workload import Workload, draft_workload

# With no route known, all that can be asked is that the app answers, and not with a server error.
_ANY_ANSWER = (200, 204, 301, 302, 303, 307, 308, 400, 401, 403, 404, 405)

_NEXT_STEP = """\
# That shows only that the app comes back. To find lost data, add a write and a read of it:
#
# [[compose.requests]]
# name = "create_item"
# method = "POST"
# path = "/items"
# json = { title = "{unique}" }
# capture = { item_id = "json.id", item_title = "unique" }
#
# [[compose.requests]]
# name = "read_item"
# path = "/items/{item_id}"
# expect_json = { "json.title" = "{item_title}" }
# recheck = true"""


@dataclass(frozen=True, repr=False)
class InitResult(Verdict):
    """The config that was written.

    Attributes:
        requests: The names of the requests that will be sent.
        left_out: How many GET operations of the OpenAPI document will not be.
        links: The services that have a link before them.
        data: The kinds of thing that are created and read back.
        to_do: What the user must see to before a run.
    """

    path: Path
    base_url: str
    health_path: str | None
    services: tuple[str, ...]
    fresh_volumes: bool
    requests: tuple[str, ...]
    left_out: int
    links: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    to_do: tuple[str, ...] = ()
    status: Literal["written"] = "written"

    @property
    def exit_code(self) -> ExitCode:
        return 0

    def to_dict(self) -> dict[str, object]:
        plain = {k: list(v) if isinstance(v, tuple) else v for k, v in vars(self).items()}
        return {"status": self.status, **plain, "path": shown_path(self.path)}

    def document(self) -> Document:
        shown = shown_path(self.path)
        requests = textwrap.shorten(", ".join(self.requests), 200, placeholder=" ...")
        no_data = "none yet: add a write and a read of it"
        facts = (
            ("App", self.base_url),
            ("Health path", self.health_path or "none found"),
            ("May be disrupted", ", ".join(self.services)),
            ("Links", ", ".join(self.links) or "none"),
            ("Requests", f"{requests} ({self.left_out} left out)" if self.left_out else requests),
            ("Data checked", ", ".join(self.data) or no_data),
        )
        option = "" if shown == "ordeal.toml" else f" -c {shlex.quote(shown)}"
        blocks: tuple[Block, ...] = (
            Facts(facts),
            *(Text(each, "warn") for each in self.to_do),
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

    From the Compose file:

    - `base_url` is the reverse proxy before the app, or else the likeliest published port.
    - `health_path` is from the app's `healthcheck`, the OpenAPI document or its source.
    - `services` are all but test runners, one-shot jobs and development tools.
    - Each known database or broker that a service dials or depends on gets a link. A cluster gets
      none, since its clients would go round it.

    From the OpenAPI document, which may have 32 MiB, 20,000 paths and 200 levels, and whose
    references to other files are not followed:

    - A POST that takes a password is the login. The account is an administrator's from `.env`, else
      a new sign-up, else `${APP_USER}` and `${APP_PASSWORD}`.
    - Up to 8 pairs are made of a POST to a collection, or a PUT to a key, and the GET of one item.
      The body has the required fields, with `{unique}` wherever it fits, and the read expects them.
    - Up to 40 other GETs are added, or 5 beside pairs. Streams, deprecated ones, and those with a
      word such as `logout` are left out.

    Args:
        config: The file to write.
        files: The Compose files. By default, those that Compose would find from beside `config`.
        openapi: An OpenAPI or Swagger document, in JSON or YAML, to draft requests from.
            By default, the project's `openapi.*` or `swagger.*`, if it has just one.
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
    api = read_api(openapi) if openapi is not None else None
    project, model = read_model(root, files=named, profiles=profiles, env_file=env)
    to_do = []
    contexts = filter(None, map(build_context, model.services.values()))
    if not api and (found := find_document([project.folder, *map(Path, contexts)])):
        try:
            api = read_api(found)
        except ConfigError as error:
            to_do.append(f"No requests were drafted from {error}")
    workload = draft_workload(api, project.variables) if api else Workload()
    passed_on = {
        "file": named[0] if len(named) == 1 else named,
        "profiles": profiles,
        "env_file": env,
    }
    lines, result = _draft(path, project, model, workload, to_do)
    lines[2:2] = [f"{key} = {toml(value)}" for key, value in passed_on.items() if value]
    _create(path, "\n".join(lines) + "\n")
    return result


def _draft(
    path: Path, project: Project, model: Model, workload: Workload, to_do: list[str]
) -> tuple[list[str], InitResult]:
    entry, *others = services.entries(project, model)
    behind = next(iter(services.fronted_by(entry.service, model)), None)
    prefix, passed = way_through(entry.service, behind) if behind else ("", ("/",))
    health, source = health_path(entry, behind, workload.open_paths)
    if health and not health.startswith(passed):
        health, source = None, f"The proxy does not seem to pass {health} on."
    drafts = workload.drafts
    for each in drafts:
        alone = not each.settings.keys() & {"method", "recheck"}
        if alone and not each.lacks and not each.path.startswith(passed):
            each.lacks = "is not passed on by the proxy"
    if prefix and any(each.path.startswith(f"{prefix}/") for each in drafts):
        # The document's server has the prefix already.
        health, prefix = health and prefix + health.removeprefix(prefix), ""
    if all(each.lacks or each.settings.get("setup") for each in drafts):
        home = Draft("home", passed[0], {"expect_status": _ANY_ANSWER})
        drafts = [Draft("health", health) if health else home, *drafts]
    spared = {
        name: why
        for name, service in sorted(model.services.items())
        if service is not entry.service and (why := services.why_spared(service, model))
    }
    links = list(draft_links(model))
    result = InitResult(
        path=path,
        base_url=entry.url(project) + prefix,
        health_path=health,
        services=tuple(sorted(model.services.keys() - spared.keys())),
        fresh_volumes=True,
        requests=tuple(each.name for each in drafts if not each.lacks),
        left_out=workload.left_out,
        links=tuple(each.name for each in links if not each.why_not),
        data=workload.kept,
        to_do=(*to_do, *_to_do(model, workload)),
    )
    way_in = f"The service {entry.service.name}"
    way_in += f", the proxy before {behind.name}." if behind else "."
    if also := ", ".join(dict.fromkeys(each.url(project) for each in others[:4])):
        way_in += f" Also published: {also}"
    disrupted = "Only these are disrupted."
    if spared:
        disrupted += f" Left alone: {', '.join(f'{name} ({why})' for name, why in spared.items())}."
    lines = [
        "# Run with: ordeal explore",
        "[compose]",
        *comment(way_in),
        f"base_url = {toml(result.base_url)}",
        "",
        *comment(f"The app is ready once this answers 2xx. {source}"),
        f"health_path = {toml(health)}" if health else '# health_path = "/health"',
        "",
        *comment(disrupted),
        f"services = {toml(result.services)}",
        "",
        "# A private copy is tested. False is consent to use your own containers and data.",
        "# fresh_volumes = false",
    ]
    if workload.access.headers:
        lines += ["", f"headers = {toml(workload.access.headers)}"]
    if workload.access.cookies:
        lines += ["", "cookies = true"]
    for table in (*_link_tables(links), *(each.lines() for each in drafts)):
        lines += ["", *table]
    if workload.unlisted:
        lines += ["", f"# GET operations of the OpenAPI document not shown: {workload.unlisted}."]
    return lines if workload.kept else [*lines, "", _NEXT_STEP], result


def _to_do(model: Model, workload: Workload) -> Iterator[str]:
    if unset := [name for name in workload.access.unset if not os.environ.get(name)]:
        yield f"Set {' and '.join(unset)} for an account that a fresh stack has."
    for name, service in sorted(model.services.items()):
        if service.network_mode == "host":
            yield (
                f"{name} has network_mode: host, so no private copy can be made. Check the port in "
                "base_url, and set fresh_volumes = false to test your own containers and data."
            )
            break


def _link_tables(links: list[LinkDraft]) -> Iterator[list[str]]:
    note = (
        "A link puts faults and races between a service and its callers. "
        "Remove any that no request uses."
    )
    for link in links:
        values = {"name": link.name, "listen": link.address, "upstream": link.address}
        table = ["[[compose.links]]", *(f"{key} = {toml(value)}" for key, value in values.items())]
        if link.why_not:
            yield [*comment(f"Left off: {link.why_not}."), *(f"# {line}" for line in table)]
        else:
            yield [*comment(note), *table]
            note = ""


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
