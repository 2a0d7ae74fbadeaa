"""Likely subsets of a failing trace. Every try costs a fresh stack, so these come first."""

from collections.abc import Iterator

from .shape import Shape

# A bug that shows on some tries is given this many, on one stack.
ROUNDS_FOR_A_FAULT = 12
ROUNDS_FOR_A_BURST = 100


def rounds_for(shape: Shape) -> int:
    """Return how many rounds would make the last episode of a trace likely to show a rare bug."""
    return ROUNDS_FOR_A_BURST if is_burst(shape, shape.episodes[-1]) else ROUNDS_FOR_A_FAULT


def is_burst(shape: Shape, episode: range) -> bool:
    return all(shape.steps[id].client for id in episode[:-1])


def guesses(shape: Shape) -> Iterator[tuple[set[int], int]]:
    """Yield subsets with their rounds, from the least that could work up to the whole trace."""
    earlier = [episode for episode in shape.episodes if episode.start <= shape.failing]
    episodes = [episode for episode in earlier if shape.landed(episode)] or earlier
    rounds = shape.trace.rounds

    def since(count: int) -> set[int]:
        """Everything since the episode before the last `count`."""
        start = episodes[-count - 1].stop if len(episodes) > count else 0
        return set(range(start, len(shape.steps)))

    def quiet(ids: set[int]) -> set[int]:
        return ids - (shape.reads - shape.windows)

    likely: list[tuple[set[int], int]] = [(set(), rounds), (shape.writes, rounds)]
    if episodes:
        last, fault = episodes[-1], shape.fault(episodes[-1])
        whole = set(last)
        if is_burst(shape, last):
            rounds = max(rounds, ROUNDS_FOR_A_BURST)
        # A hang or a bad link does harm only to a request that runs into it.
        bare = [shape.frame(last)] if fault and fault.replaces else []
        written = whole | (since(1) & shape.writes)
        likely = [(ids, rounds) for ids in (*bare, whole, written, since(1))]
        likely += [(quiet(since(2)), rounds), (since(2), rounds)] if rounds == 1 else []
        # An old value may have been lost by any fault since it was written, and read only now.
        source = max(shape.with_sources({shape.failing}) - {shape.failing}, default=shape.failing)
        suspects = {shape.name(e.start): e for e in episodes[:-1] if e.start > source}
        likely += [(set(episode), 1) for episode in list(suspects.values())[:8]]
        if rounds == 1:
            likely += [(written, ROUNDS_FOR_A_FAULT)]
        likely += [(ids, 1) for count in (4, 16) for ids in (quiet(since(count)), since(count))]
    for ids, times in (*likely, (shape.all, shape.trace.rounds)):
        yield shape.with_sources(ids | shape.needed), times
