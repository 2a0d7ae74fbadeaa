"""Finding the secrets in a service's environment."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from ..secrets import credential_shaped

_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_SHELL_FOLDERS = ("PWD", "OLDPWD")
_SWITCHES = ("", "0", "1", "true", "false", "yes", "no", "on", "off")


def secrets_in(environment: Mapping[str, str]) -> Iterator[str]:
    """Yield the values of credential-shaped variables, and the passwords inside URLs."""
    for name, value in environment.items():
        if name not in _SHELL_FOLDERS and value.lower() not in _SWITCHES:
            if credential_shaped(name):
                yield value
            yield from map(unquote, _URL_PASSWORD.findall(value))
