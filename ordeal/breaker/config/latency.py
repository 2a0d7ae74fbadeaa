"""How long calls take: one time, or a spread given as percentiles."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import pairwise

from .values import millis, refusal, show

_NAME = re.compile(r"p(100|\d{1,2}(?:\.\d{1,2})?)", re.ASCII)
_ALIASES = {"min": "p0", "median": "p50", "max": "p100", "p999": "p99.9", "p9999": "p99.99"}
_STEPS = 10_000


class Percentiles(Mapping[str, float]):
    """Seconds by percentile, as in `{"p50": 0.05, "p99": 0.8}`.

    Between two of them, times are spread evenly. No call is faster than the first, or slower than
    the last.
    """

    def __init__(self, given: Mapping[str, float]) -> None:
        points = {}
        for name, seconds in given.items():
            match = _NAME.fullmatch(_ALIASES.get(name.lower(), name.lower()))
            if not match or float(match[1]) in points:
                raise refusal("latency", given, 'expected names such as p50 and "p99.9", once.')
            points[float(match[1])] = millis(seconds) / 1000
        self._points = tuple(sorted(points.items()))
        if not points or any(low > high for (_, low), (_, high) in pairwise(self._points)):
            raise refusal("latency", given, "expected times that rise with the percentile.")
        self._seconds = {f"p{percent:g}": seconds for percent, seconds in self._points}

    def __getitem__(self, name: str) -> float:
        return self._seconds[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._seconds)

    def __len__(self) -> int:
        return len(self._points)

    def __hash__(self) -> int:
        return hash(self._points)

    def __repr__(self) -> str:
        return repr(self._seconds)

    def at(self, percent: float) -> float:
        index = bisect_left(self._points, (percent, 0))
        if index in (0, len(self._points)):
            return self._points[max(0, index - 1)][1]
        (left, low), (right, high) = self._points[index - 1 : index + 1]
        return millis(low + (high - low) * (percent - left) / (right - left)) / 1000


@lru_cache(maxsize=16)
def milliseconds(latency: Percentiles) -> list[int]:
    """Return times to draw from, each as likely as any other."""
    return [millis(latency.at(100 * (step + 0.5) / _STEPS)) for step in range(_STEPS)]


Latency = float | Percentiles


def as_latency(value: float | Mapping[str, float]) -> Latency:
    if isinstance(value, Percentiles) or not isinstance(value, Mapping):
        return value
    return Percentiles(value)


def percentile(latency: Latency, percent: float) -> float:
    return latency.at(percent) if isinstance(latency, Percentiles) else latency


def show_latency(latency: Latency) -> str:
    if not isinstance(latency, Percentiles):
        return show(latency)
    return ", ".join(f"{show(seconds)} at {name}" for name, seconds in latency.items())


def plain_latency(latency: Latency) -> object:
    return dict(latency) if isinstance(latency, Percentiles) else latency
