"""Waits that grow and vary, for the open state and for retries, in Resilience4j's arithmetic."""

from collections.abc import Iterator
from random import Random

from ..config.values import millis

_LONGEST = 2**63 - 1


def growing(first: float, multiplier: float, most: float | None) -> Iterator[int]:
    """Yield milliseconds. Each is cut to a whole one before it is multiplied again."""
    wait, cap = millis(first), millis(most) if most else _LONGEST
    while True:
        yield min(wait, cap)
        wait = min(int(wait * float(multiplier)), _LONGEST)


def jittered(wait: int, jitter: float, random: Random) -> int:
    return max(1, int(random.uniform(wait * (1 - jitter), wait * (1 + jitter))))
