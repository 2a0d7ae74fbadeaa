"""Errors say whose mistake it was. None of them is a finding: a finding is a result."""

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
