"""How many clean replays it takes to believe that a bug is gone.

Three replays say little about a rate, so `reproduced / attempted` is not taken as the truth.
Every rate is weighed by how well it explains the counts (Laplace's rule of succession), which asks
for more attempts where there were fewer observations.
"""

from math import prod

from ..compose.config import MAX_ATTEMPTS

ACCEPTED_MISS = 0.01


def miss_chance(attempted: int, reproduced: int, clean: int) -> float:
    """Return the chance that a bug which is still there stays hidden `clean` times running."""
    missed = attempted - reproduced
    return prod((missed + turn + 1) / (attempted + turn + 2) for turn in range(clean))


def clean_attempts(attempted: int, reproduced: int, configured: int) -> int:
    """Return `configured` for a bug that showed every time, and more for one that did not."""
    if reproduced == attempted:
        return configured
    needed = min(configured + 1, MAX_ATTEMPTS)
    while needed < MAX_ATTEMPTS and miss_chance(attempted, reproduced, needed) > ACCEPTED_MISS:
        needed += 1
    return needed
