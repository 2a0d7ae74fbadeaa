"""The path that says whether the app is ready, and how a proxy changes the app's paths."""

import re

from ..topology.docker.model import Service
from .services import Entry
from .sources import mounted_settings, source_code

# The likelier to mean "ready for requests", the earlier.
_WORDS = ("readyz", "ready", "health", "healthz", "healthcheck", "health-check", "livez", "ping")
_ROUTE = re.compile(rf"""["'`](?:GET )?((?:/(?:api|v\d))*/({"|".join(_WORDS)})/?)["'`]""")
_CHECKED_URL = re.compile(
    r"(?:https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::(\$?\{?[\w:-]+\}?))?(/[\w./-]*)"
)
_LOCATION = re.compile(
    r"location\s+(?:\^~\s+)?(/[\w./-]*)\s*\{[^}]*?\w+_pass\s+(?:\w+://)?([^\s:/;]+)[^\s/;]*(/?)\s*;"
)


def health_path(
    entry: Entry, behind: Service | None, open_paths: list[str]
) -> tuple[str | None, str]:
    """Return the path, and a sentence on where it was found.

    Args:
        behind: The app, if the entry is a proxy before it.
        open_paths: What the OpenAPI document lets anyone GET.
    """
    # A proxy's own check may well be answered by the proxy alone, so the app's comes first.
    if behind and (path := _checked_path(behind, None)):
        return path, f"From the health check of {behind.name}."
    if not behind and (path := _checked_path(entry.service, entry.port.target)):
        return path, "From the service's health check."
    for word in _WORDS:
        for path in open_paths:
            if path.rstrip("/").endswith(f"/{word}"):
                return path, "From the OpenAPI document."
    routes = [
        (_WORDS.index(word), order, path, file.name)
        for order, (file, code) in enumerate(source_code(behind or entry.service))
        for path, word in _ROUTE.findall(code)
    ]
    if routes:
        return min(routes)[2], f"Seen in {min(routes)[3]}."
    return None, "Unset, any answer below 500 from / will do."


def _checked_path(service: Service, port: int | None) -> str | None:
    """Return the path that a service's own health check asks for, on this port or on any."""
    test = (service.data.get("healthcheck") or {}).get("test") or ""
    for asked, path in _CHECKED_URL.findall(str(test).replace("$$", "$")):
        if port is None or asked.startswith("$") or (asked or "80") == str(port):
            return str(path)
    return None


def way_through(proxy: Service, app: Service) -> tuple[str, tuple[str, ...]]:
    """Return the prefix that nginx takes off the app's paths, and the prefixes it passes."""
    settings = re.sub(r"#.*", "", mounted_settings(proxy))
    passed = _LOCATION.findall(settings)
    passed = [each for each in passed if each[1] in app.host_names] or passed
    if not passed or any(prefix == "/" for prefix, _, _ in passed):
        return "", ("/",)
    if stripped := [prefix for prefix, _, slash in passed if slash]:
        return stripped[0].rstrip("/"), ("/",)
    return "", tuple(prefix for prefix, _, _ in passed)
