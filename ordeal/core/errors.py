"""Errors say whose mistake it was. None of them is a finding: a finding is a result."""

import sys
from collections.abc import Iterable


class OrdealError(Exception):
    """No sound claim can be made. The message names the cause and the place.

    Attributes:
        trace: The file that holds the run so far, if one was under way.
    """

    trace: str | None = None


class ConfigError(OrdealError):
    """A setting, an argument or a stored file is wrong."""


class HarnessError(OrdealError):
    """Something that we need in order to test has failed: Docker, Git, the disk, a start-up."""


def require_posix(feature: str) -> None:
    """Refuse a feature that needs signals, process groups or `fork`, on a system without them."""
    if sys.platform in ("win32", "emscripten", "wasi"):
        raise HarnessError(f"{feature} needs Linux or macOS. On Windows, run Ordeal under WSL 2.")


def did_you_mean(name: object, choices: Iterable[object]) -> str:
    """Return a sentence that offers the nearest choice, or lists them if none is near."""
    from difflib import get_close_matches

    known = [str(choice) for choice in choices]
    by_lower_case = {choice.lower(): choice for choice in known}
    if near := get_close_matches(str(name).lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[near[0]]!r}?"
    if not known:
        return "There are none to choose from."
    return f"Choose from: {', '.join(known[:20])}{', ...' if len(known) > 20 else ''}."
