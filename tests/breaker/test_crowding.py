import random

from ordeal.breaker.config import crowding


def test_the_peak_of_any_stretch_equals_a_plain_count(monkeypatch):
    monkeypatch.setattr(crowding, "_BLOCK", 8)
    rng = random.Random(2)
    ticks = sorted(rng.randrange(300) for _ in range(100))
    for latency in 0, 1, 20:
        counts = [
            1 + sum(t + latency > now for t in ticks[:call]) for call, now in enumerate(ticks)
        ]
        overlap = crowding.Crowding(ticks, latency)
        for _ in range(200):
            first, stop = sorted(rng.sample(range(101), 2))
            assert overlap.peak(first, stop) == max(counts[first:stop])
