"""Telling one difference from another, so that an accepted one does not hide the next."""

import re
from collections.abc import Hashable, Sequence

from ..observe.subject import Profile
from ..values.terms import packed
from .referee import Trial
from .solve import comparisons_of
from .tally import Features, features_of


def cause_of(trial: Trial, profiles: Sequence[Profile], changed: Sequence[Features]) -> Hashable:
    """Mismatches have one cause if they take one way through the changed code, and show alike."""
    assert trial.mismatch is not None
    ran = features_of(trial.old), features_of(trial.new)
    way, said = [], []
    for profile, features, own in zip(profiles, ran, changed, strict=True):
        statements = [s for s in profile.reached if s.feature in features]
        way.append(features & {f for s in statements if s.feature in own for f in s.features})
        said.append([s.digest for s in statements if s.feature not in own])
    # Where one version went and the other did not, in code that both have.
    parting = [next((d for d in a if d not in b), 0) for a, b in (said, said[::-1])]
    # If no changed statement ran, a table changed, and each of its keys is a cause.
    looked_up = (c.left for _, c in comparisons_of(trial) if c.kind == "member")
    keys = frozenset(() if any(way) else map(packed, looked_up))
    place = trial.mismatch.part + re.sub(r"\[-?\d+\]", "", trial.mismatch.difference.path)
    return *way, *parting, keys, _without_own_keys(place, trial), trial.old.kind, trial.new.kind


def _without_own_keys(place: str, trial: Trial) -> str:
    """A key that came from the input says nothing about the cause."""
    given = packed(trial.case)
    return re.sub(
        r"\['(.*?)'\]",
        lambda key: "" if "\\" in key[1] or key[1].encode() in given else key[0],
        place,
    )
