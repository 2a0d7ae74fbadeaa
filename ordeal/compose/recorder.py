"""The one door from a run's raw values to anything that is shown or stored."""

import os
import re
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import structs

from ..core.files import workspace_root
from ..core.hashing import sha256_hex
from ..net.http import Response
from . import selectors, templates
from .actions import Action, Scalar, Send
from .config import ComposeConfig
from .portable import make_portable, variables
from .request import Request
from .run import Run
from .secrets import REDACTED, credential_shaped, credentials_in
from .trace import Ending, Stack, Trace

_MAY_HOLD_CREDENTIALS = re.compile(rb"(?i)token|secret|pass|key|auth|sess|cookie|jwt|cred|otp|pin")
_LONGEST_VALUE = 200
_LONGEST_LINE = 400
# Text is cut only after it is scrubbed, or half a secret would be left. This bounds that work.
_LONGEST_RAW = 64_000


class Recorder:
    """Learns secrets as a run meets them, and makes traces and text that hold none."""

    def __init__(self, config: ComposeConfig, engine: Literal["compose", "processes", "custom"]):
        self._config, self._engine = config, engine
        self._portable = make_portable(config)
        self._workspace = workspace_root(config.folder)
        self._secrets = self._portable.literals.copy()
        named = {part.text for part in variables(config)}
        for process in config.processes.values():
            for word in (*process.command, *process.env.values()):
                named.update(re.findall(r"\$\{(\w+)", word))
        for name, value in os.environ.items():
            # Services inherit the environment, and may print any of it.
            inherited = credential_shaped(name) and len(value) >= 8 and not os.path.isabs(value)
            if name in named or inherited:
                self._secrets.add(value)
                self._secrets.add(value.strip())
        self._places = {
            str(Path.home()): "~",
            tempfile.gettempdir(): "<tmp>",
            sys.base_prefix: "<python>",
            sys.prefix: "<python>",
            str(self._workspace): "<workspace>",
            str(config.folder): ".",
        }
        paths = sorted((path for path in self._places if path.count(os.sep) > 1), key=len)
        paths = [*reversed(paths), *({str(Path.home())} - {os.sep})]
        self._place = re.compile(rf"(?<![\w/])(?:{'|'.join(map(re.escape, paths))})(?![\w.-])")

    def learn(self, response: Response) -> None:
        """Take note of the credentials in an answer."""
        for name in response.headers:
            if credential_shaped(name):
                for value in response.headers.get_all(name):
                    self._secrets.add_header(value.partition(";")[0])
        if _MAY_HOLD_CREDENTIALS.search(response.body):
            with suppress(ValueError):
                for text in credentials_in(response.json()):
                    # A short one, such as "auth": "ok", is only hidden next to its label.
                    if len(text) >= 6:
                        self._secrets.add_header(text)

    def learn_captures(self, request: Request, captured: Mapping[str, object]) -> None:
        for name, item in captured.items():
            root, *steps = selectors.split(request.capture[name])
            secret = (
                name in self._portable.sensitive
                or root == "cookies"
                or any(map(credential_shaped, (name, *steps)))
            )
            for text in credentials_in(item, inside=secret):
                self._secrets.add_header(text)

    def learn_all(self, secrets: tuple[str, ...]) -> None:
        for secret in secrets:
            self._secrets.add(secret)

    def promise(self, text: str) -> str:
        """Clean a failure's message, in a way that is the same in every run."""
        return self._portable.literals.scrub(text)

    def line(self, text: str, limit: int = _LONGEST_LINE) -> str:
        """Clean text that a service had a hand in, and cut it to length."""
        clean = self._secrets.scrub_output(text[:_LONGEST_RAW])
        clean = self._place.sub(lambda match: self._places[match[0]], clean)
        return _cut(clean, limit)

    def message(self, text: str) -> str:
        """Clean an error's message, which is shown on this machine and not stored."""
        return self._secrets.scrub(text)

    def trace(
        self,
        run: Run,
        purpose: Literal["exploration", "replay"],
        ending: Ending = "complete",
        error: str = "",
    ) -> Trace:
        """Make the run's trace. Scrubbing comes last, since a secret may be learnt late."""
        failure = run.failure
        return Trace(
            purpose=purpose,
            ending=ending,
            error=self.line(error.partition("\n")[0]),
            root=self._config.folder.relative_to(self._workspace).as_posix(),
            settings=self._portable.settings,
            blockers=self._portable.blockers,
            stack=Stack(self._engine, run.facts.adopted, run.facts.lasting, dict(run.facts.images)),
            failure=failure and structs.replace(failure, detail=self.line(failure.detail)),
            healing=run.healing,
            logs={
                name: tuple(self.line(line.rstrip()) for line in lines)
                for name, lines in run.logs.items()
            },
            actions=tuple(self._action(run, index) for index in range(len(run.actions))),
            workspace=self._workspace,
            origin=self._config,
        )

    def _action(self, run: Run, index: int) -> Action:
        action = run.actions[index]
        if not isinstance(action, Send):
            return action
        path = _cut(self._secrets.scrub(action.path[:_LONGEST_RAW]), _LONGEST_LINE)
        captured = {name: self._value(item) for name, item in run.values.get(index, {}).items()}
        return structs.replace(action, path=path, captured=captured)

    def _value(self, value: object) -> Scalar:
        text = templates.as_text(value)
        if isinstance(value, dict | list) or len(text) > _LONGEST_VALUE:
            return f"sha256:{sha256_hex(text)}"  # As good as a body, and stored like one.
        clean = self._secrets.scrub(text)
        if isinstance(value, str):
            return _cut(clean, _LONGEST_LINE)
        if clean != text:
            return REDACTED
        assert value is None or isinstance(value, int | float)
        return int(value) if isinstance(value, float) and value.is_integer() else value


def _cut(text: str, limit: int) -> str:
    text = text if len(text) <= limit else f"{text[:limit]}..."
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
