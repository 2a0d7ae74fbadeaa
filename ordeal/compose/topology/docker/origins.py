"""The secrets of a project, told by where a value comes from."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ....core.errors import ConfigError
from ....core.secrets import secrets_in
from .model import Model, unescape
from .project import Project, text_of

_USED = re.compile(r"(?<!\$)\$\{?(\w+)")


def given_to(project: Project, included: str = "") -> Iterator[str]:
    """Yield the secrets in `.env`, and in our environment's variables that the files use."""
    used = set(_USED.findall("\n".join([*project.texts.values(), included])))
    given = {**project.variables, **{name: os.environ[name] for name in used & os.environ.keys()}}
    settings = [name for name in given if name.startswith("COMPOSE_")]
    yield from secrets_in({k: v for k, v in given.items() if k not in settings}, by_origin=True)


def held_by(model: Model, project: Project) -> Iterator[str]:
    """Yield the secrets in the services' environments, and Compose's `secrets`."""
    written = "\n".join(project.texts.values())
    for service in model.services.values():
        values = {name: value or "" for name, value in service.environment.items()}
        yield from secrets_in(values)
        outside = {k: v for k, v in values.items() if not _is_written(k, v, written)}
        yield from secrets_in(outside, by_origin=True)
    for secret in (model.data.get("secrets") or {}).values():
        value = project.variable(secret.get("environment") or "")
        if secret.get("file"):
            with suppress(ConfigError):  # Only the engine may be able to read it.
                value = text_of(Path(unescape(secret["file"])))
        if value.strip():
            yield value.strip()
            pairs = re.findall(r"""(?m)^\W*([\w.-]+)["']?\s*[=:]\s*["']?([^"'\r\n]+)""", value)
            yield from secrets_in(dict(pairs), by_origin=True)


def _is_written(name: str, value: str, text: str) -> bool:
    """Whether the files spell a value out, or build it from variables, which count anyway."""
    built = rf"""(?<![\w{{]){re.escape(name)}["']?[ \t]*[=:][^\n,]*\$"""
    return value in text or bool(re.search(built, text))
