"""The config as a trace stores it: no literal credential, and no path of this machine."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from . import selectors, templates
from .checks import check_name
from .config import ComposeConfig
from .secrets import REDACTED, Scrubber, credential_shaped, credentials_in

# Written even at their defaults, so that an old trace keeps its meaning if a default changes.
_ALWAYS = ("seed", "request_timeout", "startup_timeout", "delay_seconds", "replay_attempts")
# These are about one run on one machine.
_NEVER = ("root", "trace_dir", "keep_running")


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


def make_portable(config: ComposeConfig) -> Portable:
    literals, sensitive = _find_literals(config)
    blockers: list[str] = []

    def hide(holder: dict[str, Any], keys: tuple[str, ...], place: str) -> None:
        for key in keys:
            if key in holder and (hidden := _scrubbed(holder[key], literals)) != holder[key]:
                holder[key] = hidden
                blockers.append(
                    f"{place}{key} holds a literal credential, which was redacted. "
                    "Write it as ${NAME}, and set NAME in the environment."
                )

    settings = msgspec.to_builtins(config, enc_hook=lambda check: check_name(check) or "in:memory")
    settings |= {key: getattr(config, key) for key in _ALWAYS}
    for key in _NEVER:
        settings.pop(key, None)
    hide(settings, ("base_url", "health_path", "initial_state"), "compose.")
    for request, stored in zip(config.requests, settings.get("requests", ()), strict=True):
        hide(stored, ("path", "headers", "json", "expect_json"), f"request {request.name!r}: ")
        if callable(request.check):
            stored["check"] = check_name(request.check) or "in:memory"
            if not check_name(request.check):
                blockers.append(
                    f"request {request.name!r}: check is a lambda, or a function that cannot be "
                    "imported. Move it to a module beside the config, as 'module:function'."
                )
    for name, process in settings.get("processes", {}).items():
        hide(process, ("command", "env"), f"compose.processes.{name}.")
        process["command"] = [_movable(word, config.folder) for word in process["command"]]
        if env := process.get("env"):
            process["env"] = {key: _movable(value, config.folder) for key, value in env.items()}
    if config.files:
        settings["file"] = [_relative(path, config.folder) for path in config.files]
    for key in ("env_file", "ca_file"):
        if settings.get(key):
            settings[key] = _relative(settings[key], config.folder)
    settings = msgspec.json.decode(msgspec.json.encode(settings))
    return Portable(settings, tuple(blockers), sensitive, literals)


def variables(config: ComposeConfig) -> list[templates.Part]:
    """Return every `${NAME}` that requests are built from."""
    return templates.placeholders(
        [
            [config.base_url, config.health_path, config.initial_state],
            [request.templates for request in config.requests],
        ],
        "env",
    )


def _find_literals(config: ComposeConfig) -> tuple[Scrubber, frozenset[str]]:
    literals, sensitive = Scrubber(), set()
    secret_variables = [
        part
        for part in variables(config)
        if credential_shaped(part.text) or len(os.environ.get(part.text, "")) >= 12
    ]
    slots = list(_credential_slots(config))
    for slot in slots:  # Grows, when a slot is filled from initial_state.
        parts = templates.parse(slot)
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
                secret_variables.append(part)
                literals.add(part.default or "")
            elif part.kind == "state" and part.text not in sensitive:
                sensitive.add(part.text)
                slots += credentials_in(config.initial_state.get(part.text), inside=True)
    for part in secret_variables:
        literals.add(os.environ.get(part.text, ""))
    return literals, frozenset(sensitive)


def _credential_slots(config: ComposeConfig) -> Iterator[str]:
    """Yield each template that stands where a credential goes."""
    texts = [config.base_url, config.health_path or "", *templates.strings(config.initial_state)]
    yield from credentials_in(config.initial_state)
    for request in config.requests:
        yield from credentials_in([request.headers, request.json])
        for selector, value in request.expect_json.items():
            root, *steps = selectors.split(selector)
            inside = root == "cookies" or any(map(credential_shaped, steps))
            yield from credentials_in(value, inside=inside)
        texts += templates.strings(request.templates)
    slots: list[str] = []
    for process in config.processes.values():
        slots += credentials_in(process.env)
        for flag, value in zip(process.command, process.command[1:], strict=False):
            if flag.startswith("--") and "=" not in flag and credential_shaped(flag):
                slots.append(value)
        texts += (*process.command, *process.env.values())
    for text in texts:
        slots += re.findall(r"://(?:[^/\s:@]*:)?([^/\s]+)@", text)
        for name, value in re.findall(r"(?:^--|[?&])([\w.%\[\]-]+)=([^&#]+)", text):
            if name == "key" or credential_shaped(name):
                slots.append(value)
    for slot in slots:
        # A process's arguments are not templates, so a stray "${" in one is only text.
        yield re.sub(r"\$\{(?!\w+(?::-[^{}]*)?\})", "$${", slot)


def _scrubbed(value: Any, literals: Scrubber) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(item, literals) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_scrubbed(item, literals) for item in value)
    if isinstance(value, str):
        return literals.scrub(value)
    if type(value) is int and literals.scrub(str(value)) == REDACTED:
        return REDACTED
    return value


def _relative(path: str, folder: Path) -> str:
    if os.path.isabs(path):
        real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        path = os.path.relpath(real, folder)
    return Path(path).as_posix()


def _movable(word: str, folder: Path) -> str:
    """Spell a process's argument for any machine. Processes start in `folder`."""
    if word == sys.executable:
        return "{python}"
    return re.sub(rf"(?<![^=:\s]){re.escape(str(folder))}(?![^/:\s])", ".", word)
