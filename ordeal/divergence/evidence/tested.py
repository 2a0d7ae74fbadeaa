"""The record and the card of a witness that came from one of the project's tests."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from ...core.hashing import sha256_hex
from ..options import Options
from ..seeds import Found
from .card import boundaries, digest
from .records import (
    Binding,
    CardRecord,
    Claim,
    FunctionRecord,
    Input,
    Observations,
    Place,
    Replays,
    Revision,
    Revisions,
    Rules,
    Seen,
)
from .secrets import Secrets


def record_of_test(
    found: Found,
    revisions: tuple[Revision, Revision],
    folders: tuple[str, str],
    options: Options,
    secrets: Secrets,
) -> FunctionRecord:
    """A program has no one function, so each side is bound to the changed file that it ran most."""
    name = found.name or found.test
    program, where, *outcomes = map(
        secrets.text, (found.program, found.where, found.old, found.new)
    )
    values = secrets.hide_json(list(found.expected))
    old, new = (_bound(name, found, side, revisions[side], folders[side]) for side in (0, 1))
    seen = [
        Seen(
            "raised" if told.startswith("raised") and told != "raised nothing" else "returned",
            told,
            value,
            None,
            {},
        )
        for told, value in zip(outcomes, values, strict=True)
    ]
    signature = digest(values)
    # Not the program: which one is found depends on how the time was shared out.
    cause = [name, old.source_sha256, new.source_sha256, sorted(found.places)]
    card = CardRecord(
        "ordeal.divergence-evidence/v1",
        f"div_{digest(cause)[:16]}",
        "supported",
        Claim(f"On the recorded program, the two versions differ at: {where}.", name),
        Revisions(old, new),
        Rules(
            None,
            None,
            options.rtol,
            options.atol,
            "same type and message",
            options.compare_output,
            options.max_items,
            options.timeout,
            {},
        ),
        Input(secrets.as_code(program), {}, {}, True),
        Observations(seen[0], seen[1], Place(where, outcomes[0], outcomes[1])),
        Replays(
            found.attempts, found.matches, signature, [signature] * found.matches, [where], 0, True
        ),
        boundaries(True, []),
    )
    return FunctionRecord(
        name, "divergent", notes=[f"Made from {found.test}."], changed=True, card=card
    )


def _bound(name: str, found: Found, side: int, revision: Revision, folder: str) -> Binding:
    files = Counter(path for _, path, _ in sorted(found.places))
    path = next((path for path, _ in files.most_common(1)), None)
    line = min((n for s, p, n in found.places if (s, p) == (side, path)), default=None)
    source = None
    with suppress(OSError):
        source = sha256_hex(Path(folder, path).read_bytes()) if path else None
    return Binding(name, path, line, source, revision.ref, revision.commit)
