"""Why an input, a line or a whole comparison is no evidence. Words are made last."""

from collections.abc import Callable
from typing import Literal, NamedTuple

Code = Literal[
    "crashed",
    "closure",
    "cut_short",
    "endless",
    "environment",
    "exhausted",
    "helper_failed",
    "hurried",
    "history",
    "memoized",
    "missing",
    "no_input",
    "none_returned",
    "not_repeated",
    "opaque",
    "output",
    "oversized",
    "raised",
    "refused",
    "refused_setup",
    "reset",
    "shared",
    "stale",
    "tail",
    "test_differs",
    "too_large",
    "too_slow",
    "unbuildable",
    "unbuilt",
    "unreadable",
    "unseen",
    "unstable",
    "wrong_type",
]

_SHOW = "Show it a valid call, in a doctest, a test, {examples} or {strategies}."
# For each code, what happened and what to do. `{0}` is the detail; other fields name options.
_WORDS: dict[Code, tuple[str, str]] = {
    "crashed": ("both crashed", _SHOW),
    "cut_short": (
        "an iterator did not end, so only its start was compared",
        'To accept that, add "tails" to {ignore}.',
    ),
    "closure": (
        "a function in the result differs in a way that could not be made a witness",
        "Call it in {normalize}.",
    ),
    "endless": (
        "an iterator did not end, and the change may lie beyond the part that was compared",
        'Raise {max_items}, or add "tails" to {ignore}.',
    ),
    "environment": (
        "the versions read different environment variables: {0}",
        'If that is meant, add "environment" to {ignore}.',
    ),
    "exhausted": ("both ran out of memory or stack", _SHOW),
    "helper_failed": ("{0}", ""),
    "history": ("the versions differ only {0}", "To get a witness, wrap that in a function."),
    "hurried": ("time ran out after only a few inputs", "Raise {max_time}."),
    "memoized": (
        "only the new version caches what it reads from {0}, which other code changes",
        'If it cannot go stale, add "globals" to {ignore}.',
    ),
    "missing": ("on one side, {0}", _SHOW),
    "no_input": ("no input could be run", _SHOW),
    "none_returned": ("none of {0}", _SHOW),
    "not_repeated": (
        "a mismatch did not happen again",
        "Look for state that is kept between calls.",
    ),
    "opaque": ("nothing can be seen of a {0} result", "Turn it into data with {normalize}."),
    "output": (
        "the versions print different things: {0}",
        'Set {compare_output} to get a witness, or add "output" to {ignore}.',
    ),
    "oversized": ("a number was too large to be a length", _SHOW),
    "raised": ("it ran only in calls that raised before its work could be seen", _SHOW),
    "refused": (
        "a call was stopped from {0}",
        "Give safe values with {strategies}, or name it in {allow}.",
    ),
    "refused_setup": (
        "making the input was stopped from {0}",
        "If that is safe, name it in {allow}.",
    ),
    "reset": (
        "only one version resets {0}, which nothing had changed beforehand",
        'Compare a function that fills it first, or add "globals" to {ignore}.',
    ),
    "shared": (
        "the new version returns {0}, so a caller who changes the result changes more",
        'If that is meant, add "sharing" to {ignore}.',
    ),
    "stale": ("an object was recorded from the old version, and the new may differ", _SHOW),
    "tail": ("the iterators differ further on: {0}", "Raise {max_items} to get a witness."),
    "test_differs": ("the versions differ in a test, but it makes no witness: {0}", ""),
    "too_large": (
        "the result was too large or too deeply nested to compare",
        "Reduce it with {normalize}.",
    ),
    "too_slow": ("it took too long", "Raise {timeout}, or narrow {strategies}."),
    "unbuildable": ("{0}", "Give it a strategy, in {strategies}."),
    "unbuilt": ("a constructor refused it", _SHOW),
    "unreadable": ("looking at an outcome raised {0}", "Turn it into data with {normalize}."),
    "unseen": (
        "the versions wait, or set up the process, differently: {0}",
        'If that is meant, add "process" to {ignore}.',
    ),
    "unstable": (
        "{0}",
        "Pass in its clock or random source, drop the varying part with {normalize}, or declare "
        "state that it keeps between calls in {side_effects}.",
    ),
    "wrong_type": ("a guessed type was wrong", _SHOW),
}
_OPTIONS = (
    *("allow", "compare_output", "examples", "ignore", "max_items", "max_time", "normalize"),
    *("side_effects", "strategies", "timeout"),
)
_OVERRIDING = (
    *("closure", "environment", "history", "output", "refused", "reset", "tail", "unseen"),
    *("endless", "memoized", "shared", "test_differs", "unstable"),
)


class Reason(NamedTuple):
    """A code, and the facts of this case.

    Attributes:
        scope: How much was affected, such as "3 of 5 inputs could not be compared".
        example: An error that shows it.
    """

    code: Code
    detail: str = ""
    scope: str = ""
    example: str = ""

    @property
    def overrides(self) -> bool:
        """Whether a line stays a gap even though other calls of it matched."""
        return self.code in _OVERRIDING

    @property
    def what(self) -> str:
        return _WORDS[self.code][0].format(self.detail)

    def words(self, option: Callable[[str], str] = "{}=".format) -> str:
        """Say what happened and what to do. `option` spells an option's name."""
        scope = f"{self.scope}: " if self.scope else ""
        example = f" (such as {self.example})" if self.example else ""
        advice = _WORDS[self.code][1].format_map({name: option(name) for name in _OPTIONS})
        return f"{scope}{self.what}{example}. {advice}".rstrip()
