"""Making guards from the witnesses of a comparison."""

import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ...core.errors import ConfigError
from ...core.files import MIB, StrPath
from ..observe.installed import is_installed
from ..observe.observation import Observation
from ..observe.snapshot import thaw
from ..options import Named, Options
from ..values.codec import encode
from ..values.names import name_of, short, why_not_importable
from ..values.spell import names_in
from ..values.terms import bare
from .formats import plain, to_json
from .guard import Guard, read_guard
from .pinned import Finding, Pinned, PinnedTest
from .records import GUARD_SCHEMA, CardRecord, Expected, GuardRecord
from .secrets import Secrets, secrets_of

_MAX_BYTES = 8 * MIB


def guards_for(findings: Sequence[Finding], expected: str, root: StrPath) -> tuple[Guard, ...]:
    if expected not in ("old", "new"):
        raise ConfigError(f"expected is {expected!r}. Say which version is right: 'old' or 'new'.")
    if not findings:
        raise ConfigError("There is no witness to guard: no function was found to be divergent.")
    return tuple(_guard(finding, expected, Path(root).resolve()) for finding in findings)


def _guard(finding: Finding, expected: str, root: Path) -> Guard:
    pinned, options = finding.pinned, finding.options
    if pinned is None or options is None:
        raise ConfigError(
            f"{finding.name}: a saved card holds too little for a guard. Run the comparison again."
        )
    record = _blank(pinned.target.rstrip("#"), finding.card, options, root)
    if isinstance(pinned, PinnedTest):
        outcome = Expected("observed", pinned.outcomes[expected == "new"], [], {})
        recipe = {key: value for key, value in pinned.recipe.items() if key != "allow"}
        needed = Secrets(secrets_of()).needed_by([repr((recipe, outcome.value))])
        roots = list(pinned.roots)
        record = replace(record, roots=roots, expected=outcome, recipe=recipe, secrets=needed)
    else:
        record = replace(record, **_call(finding, pinned, options, expected, root))
    data = to_json(plain(record)).encode()
    if len(data) > _MAX_BYTES:
        raise ConfigError(
            f"{finding.name}: the outcome is over {_MAX_BYTES // MIB} MiB. Reduce it with "
            "normalize=."
        )
    return read_guard(data)


def _blank(target: str, card: CardRecord, options: Options, root: Path) -> GuardRecord:
    """Return a guard with only its rules, and with the witness as a test's program."""
    allow = {
        key: [_portable(entry, root) for entry in entries]
        for key, entries in asdict(options.allow).items()
        if entries
    }
    return GuardRecord(
        schema=GUARD_SCHEMA,
        target=target,
        kind="test",
        attribute="",
        owner=None,
        roots=[],
        call=card.witness.call,
        attempted=card.replay.attempts,
        reproduced=card.replay.exact_matches,
        parameters=[],
        arguments=[],
        keywords={},
        twins={},
        expected=Expected("", None, [], {}),
        normalize=None,
        compare=None,
        side_effects={},
        rtol=options.rtol,
        atol=options.atol,
        relaid=True,
        compare_output=options.compare_output,
        max_items=options.max_items,
        timeout=options.timeout,
        allow=allow,
        ignore=list(options.ignore),
    )


def _portable(entry: str, root: Path) -> str:
    """A path in the repository, or in the home folder, is elsewhere on another machine."""
    for folder, name in ((root, "."), (Path.home(), "~")):
        if os.path.isabs(entry) and Path(entry).is_relative_to(folder):
            return f"{name}/{Path(entry).relative_to(folder).as_posix()}"
    return entry


def _call(
    finding: Finding,
    pinned: Pinned,
    options: Options,
    expected: str,
    root: Path,
) -> dict[str, Any]:
    """Return the fields that say what to call, and what must come of it."""
    secrets = Secrets(pinned.secrets)
    old, new = (_hidden(seen, secrets) for seen in (pinned.old, pinned.new))
    if old[:3] == new[:3] and pinned.old[:3] != pinned.new[:3]:
        raise ConfigError(
            f"{finding.name}: the versions differ only in what they make of a secret, which a "
            "guard must not hold. Test that yourself, with a made-up value."
        )
    seen = old if expected == "old" else new
    if seen.kind not in ("returned", "raised"):
        told = finding.outcome(expected)
        raise ConfigError(
            f"{finding.name}: the {expected} version gives nothing to expect: {told}."
        )
    arguments = [secrets.hide(bare(value)) for value in pinned.case[2]]
    normalize, compare = (_helper(h) if h else None for h in (options.normalize, options.compare))
    effects = {n: (_helper(e.capture), _helper(e.restore)) for n, e in options.side_effects.items()}
    used = [name for term in (*arguments, pinned.owner, *seen.raw) for name in names_in(term)]
    needed = [
        *([] if pinned.owner else [pinned.target]),
        *(_own(name, pinned.twins) for name in used),
        *filter(None, (normalize, compare)),
        *(name for pair in effects.values() for name in pair),
    ]
    for name in needed:
        if why := why_not_importable(name):
            raise ConfigError(
                f"{finding.name}: a guard must import {short(name)}, which {why}. Define it at the "
                "top "
                "of a module in the repository, and compare again."
            )
    roots = pinned.roots or dict.fromkeys(
        filter(None, (_import_root(name, root) for name in needed))
    )
    owner = secrets.hide(pinned.owner)
    value, after = thaw(seen.value), {label: thaw(frozen) for label, frozen in seen.after}
    return {
        "kind": pinned.kind,
        "attribute": pinned.attribute,
        "owner": encode(owner),
        "roots": list(roots),
        "call": _as_new(finding.card),
        "parameters": [(p.name, p.kind) for p in pinned.parameters],
        "arguments": [encode(argument) for argument in arguments],
        "keywords": pinned.keywords,
        "twins": {a: b for a, b in pinned.twins.items() if not why_not_importable(b)},
        "expected": Expected(
            seen.kind,
            encode(value),
            [encode(term) for term in seen.raw],
            {label: encode(term) for label, term in after.items()},
        ),
        "normalize": normalize,
        "compare": compare,
        "side_effects": effects,
        "relaid": pinned.relaid,
        "secrets": secrets.needed_by([owner, value, *arguments, *after.values()]),
    }


def _hidden(seen: Observation, secrets: Secrets) -> Observation:
    return secrets.observation(seen)._replace(raw=tuple(map(secrets.hide, seen.raw)))


def _as_new(card: CardRecord) -> str:
    """A witness is spelt as a call of the old version, but a guard calls the new one."""
    versions, call = card.revisions, card.witness.call
    before, newline, last = call.rpartition("\n")
    old, new = (short(version.name).rpartition(".")[2] for version in (versions.old, versions.new))
    return before + newline + last.replace(f"{old}(", f"{new}(", 1)


def _own(name: str, twins: dict[str, str]) -> str:
    return twins.get(name) or twins.get(name.rpartition(".")[0], name)


def _helper(helper: object) -> str:
    if isinstance(helper, Named):
        return helper.name
    # A bound method's name would import as the unbound function.
    bound = not isinstance(getattr(helper, "__self__", sys), type(sys) | type)
    return name_of(helper) + ("#" if bound or not hasattr(helper, "__qualname__") else "")


def _import_root(name: str, root: Path) -> str:
    """Return the folder that a name's module is imported from, or "" if it is installed."""
    module = name.partition(":")[0]
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or is_installed(file):
        return ""
    path = Path(file).resolve()
    folder = path.parents[module.count(".") + (path.stem == "__init__")]
    if not folder.is_relative_to(root):
        raise ConfigError(
            f"A guard must import {module}, but {file} is outside the repository, {root}. Move it "
            "in, or install it."
        )
    return folder.relative_to(root).as_posix()
