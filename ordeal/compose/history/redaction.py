"""Learning secrets as a run meets them, and cleaning text of them."""

import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ...core.hashing import sha256_hex
from ...core.secrets import REDACTED, credential_shaped, credentials_in
from ...net.response import Response
from ..config import ComposeConfig
from ..workload import selectors, templates
from ..workload.request import Request
from .actions import Scalar
from .portable import Portable, variables

_MAY_HOLD_CREDENTIALS = re.compile(rb"(?i)token|secret|pass|key|auth|sess|cookie|jwt|cred|otp|pin")
_LONGEST_VALUE = 200
_LONGEST_LINE = 400
# Text is cut only after it is scrubbed, or half a secret would be left. This bounds that work.
_LONGEST_RAW = 64_000


class Redactor:
    """Safe to use from several threads."""

    def __init__(
        self,
        config: ComposeConfig,
        portable: Portable,
        environment: Mapping[str, str],
        workspace: Path,
    ) -> None:
        self._portable, self._lock = portable, threading.Lock()
        self._secrets = portable.literals.copy()
        named = {part.text for part in variables(config)}
        for process in config.processes.values():
            for word in (*process.command, *process.env.values()):
                named.update(re.findall(r"\$\{(\w+)", word))
        for name, value in environment.items():
            # Services inherit the environment, and may print any of it.
            inherited = credential_shaped(name) and len(value) >= 8 and not os.path.isabs(value)
            if name in named or inherited:
                self.learn_all((value, value.strip()))
        self.learn_all(p.default or "" for p in variables(config) if credential_shaped(p.text))
        self._places = {
            str(Path.home()): "~",
            tempfile.gettempdir(): "<tmp>",
            sys.base_prefix: "<python>",
            sys.prefix: "<python>",
            str(workspace): "<workspace>",
            str(config.folder): ".",
        }
        paths = sorted((path for path in self._places if path.count(os.sep) > 1), key=len)
        paths = [*reversed(paths), *({str(Path.home())} - {os.sep})]
        self._place = re.compile(rf"(?<![\w/])(?:{'|'.join(map(re.escape, paths))})(?![\w.-])")

    def learn(self, response: Response) -> None:
        """Take note of the credentials in an answer."""
        found = [
            value.partition(";")[0]
            for name in response.headers
            if credential_shaped(name)
            for value in response.headers.get_all(name)
        ]
        if _MAY_HOLD_CREDENTIALS.search(response.body):
            with suppress(ValueError):
                # A short one, such as "auth": "ok", is only hidden next to its label.
                found += (text for text in credentials_in(response.json()) if len(text) >= 6)
        self._learn_headers(found)

    def learn_captures(self, request: Request, captured: Mapping[str, object]) -> None:
        for name, item in captured.items():
            root, *steps = selectors.split(request.sources.get(name, "text"))
            secret = (
                name in self._portable.sensitive
                or root == "cookies"
                or any(map(credential_shaped, (name, *steps)))
            )
            self._learn_headers(credentials_in(item, inside=secret))

    def learn_all(self, secrets: Iterable[str]) -> None:
        with self._lock:
            for secret in secrets:
                self._secrets.add(secret)
                # Many servers read a header as Latin-1, and may then encode what they read.
                self._secrets.add(secret.encode(errors="replace").decode("latin-1"))

    def _learn_headers(self, values: Iterable[str]) -> None:
        for value in values:
            self.learn_all([value])
            with self._lock:
                self._secrets.add_header(value)

    def promise(self, text: str) -> str:
        """Clean a failure's message, in a way that is the same in every run."""
        with self._lock:
            return self._portable.literals.scrub(text)

    def line(self, text: str, limit: int = _LONGEST_LINE) -> str:
        """Clean text that a service had a hand in, and cut it to length."""
        with self._lock:
            clean = self._secrets.scrub_output(text[:_LONGEST_RAW])
        return _cut(self._place.sub(lambda match: self._places[match[0]], clean), limit)

    def message(self, text: str) -> str:
        """Clean an error's message, which is shown on this machine and not stored."""
        with self._lock:
            return self._secrets.scrub(text)

    def path(self, text: str) -> str:
        return _cut(self.message(text[:_LONGEST_RAW]), _LONGEST_LINE)

    def value(self, value: object) -> Scalar:
        """Clean a captured value."""
        text = templates.as_text(value)
        if isinstance(value, dict | list) or len(text) > _LONGEST_VALUE:
            return f"sha256:{sha256_hex(text)}"  # As good as a body, and stored like one.
        clean = self.message(text)
        if isinstance(value, str):
            return _cut(clean, _LONGEST_LINE)
        if clean != text:
            return REDACTED
        assert value is None or isinstance(value, int | float)
        return int(value) if isinstance(value, float) and value.is_integer() else value


def _cut(text: str, limit: int) -> str:
    text = text if len(text) <= limit else f"{text[:limit]}..."
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
