"""The config as a trace stores it: no literal credential, and no path of this machine.

Every setting is searched and scrubbed, but for those that only name a part of the config. So a new
setting cannot leak by being forgotten here.
"""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from ...core.secrets import REDACTED, Scrubber, credential_shaped, credentials_in, secrets_in
from ..config import ComposeConfig
from ..workload import selectors, templates
from ..workload.functions import function_name

# Written even at their defaults, so that an old trace keeps its meaning if a default changes.
_ALWAYS = (
    *("seed", "request_timeout", "startup_timeout", "delay_seconds", "replay_attempts"),
    "grace_seconds",
)
# These are about one run on one machine.
_NEVER = ("root", "trace_dir", "keep_running", "jobs", "keep_going", "accept")
_NAMES = frozenset(
    (
        *("name", "method", "effect", "service", "requires", "capture", "expect_history"),
        *("check", "call", "services", "survives", "drain", "faults", "file", "profiles"),
        *("project_name", "env_file", "ca_file", "listen", "upstream", "expect_status"),
    )
)
_VARIABLE = re.compile(r"(\$\{\w+(?::-[^{}]*)?\})")
_IN_MEMORY = "in:memory"


@dataclass(frozen=True)
class Portable:
    """A config made fit to store.

    Attributes:
        settings: JSON data that `ComposeConfig` accepts.
        blockers: What had to be left out, each with its remedy.
        sensitive: State names whose values are sent as credentials.
        literals: Knows the secrets that could stand in the config's own text.
    """

    settings: dict[str, Any]
    blockers: tuple[str, ...]
    sensitive: frozenset[str]
    literals: Scrubber


def make_portable(config: ComposeConfig, environment: Mapping[str, str] = os.environ) -> Portable:
    encoded = msgspec.json.encode(config, enc_hook=lambda f: function_name(f) or _IN_MEMORY)
    settings = msgspec.json.decode(encoded) | {key: getattr(config, key) for key in _ALWAYS}
    for key in _NEVER:
        settings.pop(key, None)
    literals, sensitive = _find_literals(config, settings, environment)
    blockers = []
    for place, table, key in _values(settings):
        if (hidden := _scrubbed(table[key], literals)) != table[key]:
            table[key] = hidden
            blockers.append(
                f"{place}{key} holds a literal credential, which was redacted. "
                "Write it as ${NAME}, and set NAME in the environment."
            )
    blockers += (
        f"request {request['name']!r}: {key} is a lambda, or a function that cannot be "
        "imported. Move it to a module beside the config, as 'module:function'."
        for request in settings.get("requests", ())
        for key in ("check", "call")
        if request.get(key) == _IN_MEMORY
    )
    for process in settings.get("processes", {}).values():
        process.update((key, _movable(value, config.folder)) for key, value in process.items())
    if config.files:
        settings["file"] = [_relative(path, config.folder) for path in config.files]
    for key in ("env_file", "ca_file"):
        if settings.get(key):
            settings[key] = _relative(settings[key], config.folder)
    return Portable(settings, tuple(blockers), sensitive, literals)


def variables(config: ComposeConfig) -> list[templates.Part]:
    """Return every `${NAME}` that requests are built from."""
    return templates.placeholders(
        [
            [config.base_url, config.health_path, config.initial_state, config.headers],
            [request.templates for request in config.requests],
        ],
        "env",
    )


def _values(settings: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Yield each setting that holds text of the user's: its place, its table and its key."""
    tables = [("compose.", settings)]
    tables += ((f"request {t['name']!r}: ", t) for t in settings.get("requests", ()))
    tables += ((f"link {t['name']!r}: ", t) for t in settings.get("links", ()))
    tables += ((f"compose.processes.{n}.", t) for n, t in settings.get("processes", {}).items())
    for place, table in tables:
        for key, value in table.items():
            nested = table is settings and key in ("requests", "links", "processes")
            if isinstance(value, str | list | dict) and key not in _NAMES and not nested:
                yield place, table, key


def _find_literals(
    config: ComposeConfig, settings: dict[str, Any], environment: Mapping[str, str]
) -> tuple[Scrubber, frozenset[str]]:
    literals, sensitive = Scrubber(), set()
    secret_variables = [
        part.text
        for part in variables(config)
        if credential_shaped(part.text) or len(environment.get(part.text, "")) >= 12
    ]
    slots = [slot for _, table, key in _values(settings) for slot in _slots(key, table[key])]
    for slot in slots:  # Grows, when a slot is filled from initial_state.
        # A process's arguments are not templates, so a stray "${" in one is only text.
        parts = templates.parse(re.sub(r"\$\{(?!\w+(?::-[^{}]*)?\})", "$${", slot))
        texts = [part.text for part in parts if part.kind == "text"]
        if len(texts) == len(parts):
            literals.add_header("".join(texts))
            literals.add(unquote(slot))
            continue
        # Around a placeholder, only a long run that is not a label can be a secret.
        for text in texts:
            for run in re.findall(r"(?<![\w-])(?=[\w-]*\d)[\w-]{8,}+(?!=)", text):
                literals.add(run)
        for part in parts:
            if part.kind == "env":
                secret_variables.append(part.text)
            elif part.kind == "state" and part.text not in sensitive:
                sensitive.add(part.text)
                slots += credentials_in(config.initial_state.get(part.text), inside=True)
    for name in secret_variables:
        literals.add(environment.get(name, ""))
    return literals, frozenset(sensitive)


def _slots(key: str, value: Any) -> Iterator[str]:
    """Yield each template in a setting that stands where a credential goes."""
    if key == "expect_json":
        for selector, item in value.items():
            root, *steps = selectors.split(selector)
            inside = root == "cookies" or any(map(credential_shaped, steps))
            yield from credentials_in(item, inside=inside)
    else:
        yield from credentials_in(value)
    for flag, word in pairwise(value if isinstance(value, list) else ()):
        if re.fullmatch(r"--[\w-]+", str(flag)) and credential_shaped(flag):
            yield str(word)
    for text in templates.strings(value):
        yield from secrets_in({"url": text})
        for name, item in re.findall(r"(?:^-{0,2}|[?&])([\w.%\[\]-]+)=([^&#]+)", text):
            if name == "key" or credential_shaped(name):
                yield item
        if key == "body":  # JSON or XML, written out by hand.
            for name, item in re.findall(r"""([\w-]+)(?:"\s*:\s*"|>)([^"<]+)""", text):
                if credential_shaped(name):
                    yield item


def _scrubbed(value: Any, literals: Scrubber) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(item, literals) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item, literals) for item in value]
    if isinstance(value, str):  # The default of a variable is written to be committed.
        pieces = enumerate(_VARIABLE.split(value))
        return "".join(text if index % 2 else literals.scrub(text) for index, text in pieces)
    if type(value) is int and literals.scrub(str(value)) == REDACTED:
        return REDACTED
    return value


def _relative(path: str, folder: Path) -> str:
    if os.path.isabs(path):
        real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        path = os.path.relpath(real, folder)
    return Path(path).as_posix()


def _movable(value: Any, folder: Path) -> Any:
    """Spell a process's settings for any machine. Processes start in `folder`."""
    if isinstance(value, dict):
        return {key: _movable(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_movable(item, folder) for item in value]
    if value == sys.executable:
        return "{python}"
    here = rf"(?<![^=:\s]){re.escape(str(folder))}(?![^/:\s])"
    return re.sub(here, ".", value) if isinstance(value, str) else value
