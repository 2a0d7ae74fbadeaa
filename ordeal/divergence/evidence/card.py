"""Turning an examination into records: the evidence card, and the result around it."""

import json
import linecache
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import takewhile
from operator import eq

from ...core.hashing import sha256_hex
from ..observe.compare import Difference
from ..observe.instrument import Statement
from ..observe.observation import STUCK, Kind, Observation, Parameter
from ..observe.reasons import Reason
from ..observe.snapshot import ADDRESS, thaw
from ..observe.subject import Profile, Source, arrangement, source_of
from ..observe.transfer import land
from ..options import Options
from ..search.examine import Examination, unrun
from ..search.referee import Mismatch, Trial
from ..search.replay import Replay
from ..values.build import capture
from ..values.codec import encode
from ..values.names import Names, why_not_importable
from ..values.spell import names_in, script, spell
from ..values.terms import OMITTED, Term, bare, keyword, node
from .records import (
    Binding,
    Boundaries,
    CardRecord,
    Claim,
    FunctionRecord,
    Input,
    Line,
    Observations,
    Place,
    Replays,
    Revision,
    Revisions,
    Rules,
    Seen,
    Status,
)
from .secrets import Secrets, secrets_of

_SHOWN = 600  # Characters of one value.
_STORED = 100_000  # Bytes of a result that a card holds in full.
_NOT_ESTABLISHED = (
    "which version is correct",
    "the cause of the difference",
    "what happens on any other input",
    "anything about effects outside the process and its private folders that were not declared",
    "who wrote the source, or that it is safe: the hashes only detect change",
)


@dataclass(frozen=True)
class Setting:
    """Where and how a comparison ran.

    Attributes:
        folders: For each side, what its files are named relative to.
        callee: What callers write, where that is not the old version's own name.
        sources: Where each side's files can be read, if not in `folders`.
        option: Spells the name of an option, for advice.
    """

    name: str
    kind: Kind
    attribute: str
    parameters: tuple[Parameter, ...]
    profiles: tuple[Profile, Profile]
    options: Options
    folders: tuple[str, str]
    revisions: tuple[Revision, Revision] | None = None
    callee: str = ""
    sources: tuple[str, str] | None = None
    option: Callable[[str], str] = "{}=".format

    def relative(self, file: str, side: int) -> str:
        folder = self.folders[side] + os.sep
        return file.removeprefix(folder) if folder != os.sep else file

    def lines(self, statements: Sequence[Statement], side: int) -> list[Line]:
        def text(statement: Statement) -> str:
            file = statement.file
            if self.sources:
                file = os.path.join(self.sources[side], self.relative(file, side))
            return linecache.getline(file, statement.first).strip()

        found = (
            Line(("old", "new")[side], self.relative(s.file, side), s.first, text(s))
            for s in statements
        )
        return list(dict.fromkeys(found))


def portable(seen: Observation, names: Names) -> Observation:
    """Return an observation whose `raw` is a tuple of terms, and so is plain data."""
    raw = () if seen.raw is None else capture([land(seen.raw, names)], names)
    return seen._replace(raw=raw, signals=None)


def unclaimed(name: str, reason: Reason, option: Callable[[str], str]) -> FunctionRecord:
    """Return the record of a comparison that could not start."""
    words = Secrets(secrets_of()).text(reason.words(option))
    return FunctionRecord(name, "inconclusive", words, code=reason.code)


def conclude(found: Examination, setting: Setting) -> FunctionRecord:
    """A reviewed witness stands for the function if the search found no other."""
    secrets = Secrets(secrets_of())
    shown = found.replay or next(iter(found.accepted), None)
    original = found.original if found.replay else shown and shown.first.case
    card = shown and _card(_hidden(shown, secrets), secrets.hide(original), setting, secrets)
    stable = shown is not None and shown.stable
    status: Status = (
        "divergent" if stable else "inconclusive" if found.reason else "no_divergence_observed"
    )
    never_ran, notes = [], list(found.notes)
    notes += [f"Accepted: {card_id(one, setting)}." for one in found.accepted if one is not shown]
    for side, profile in enumerate(() if shown else setting.profiles):
        never_ran += setting.lines(unrun(profile.own, found.ran[side]), side)
        if not profile.own and profile.source.sha256 is None and setting.kind != "property":
            notes.append(
                f"The source of the {('old', 'new')[side]} version is not available, so its lines "
                "were not counted."
            )
    reason = None if stable else found.reason
    return FunctionRecord(
        setting.name,
        status,
        secrets.text(reason.words(setting.option)) if reason else "",
        found.examples,
        found.returned,
        {secrets.text(why): times for why, times in found.skipped.items()},
        never_ran,
        [secrets.text(note) for note in notes],
        card=card,
        code=reason.code if reason else "",
    )


def _hidden(checked: Replay, secrets: Secrets) -> Replay:
    def hide(trial: Trial) -> Trial:
        found = trial.mismatch
        if found:
            path, old, new = found.difference
            where = Difference(secrets.text(path), secrets.hide(old), secrets.hide(new))
            found = found._replace(part=secrets.text(found.part), difference=where)
        old, new = secrets.observation(trial.old), secrets.observation(trial.new)
        return trial._replace(case=secrets.hide(trial.case), old=old, new=new, mismatch=found)

    return checked._replace(first=hide(checked.first), runs=tuple(map(hide, checked.runs)))


def card_id(checked: Replay, setting: Setting) -> str:
    """Return what `[[diff.accept]]` names a witness by."""
    case = Secrets(secrets_of()).hide(checked.first.case)
    args = {name: encode(value) for name, value in given(setting.parameters, case).items()}
    old, new = (profile.source.sha256 for profile in setting.profiles)
    return f"div_{digest([old, new, setting.name, args, asdict(_rules(setting))])[:16]}"


def digest(data: object) -> str:
    return sha256_hex(json.dumps(data, sort_keys=True, separators=(",", ":")))


def given(parameters: Sequence[Parameter], case: Term) -> dict[str, Term]:
    """Return an input by parameter name, without what was left out."""
    pairs = zip(parameters, (bare(value) for value in case[2]), strict=True)
    return {p.name: v for p, v in pairs if v != OMITTED and (p.kind[:4] != "star" or v[2])}


def call_text(setting: Setting, case: Term, name: str) -> str:
    """Spell a witness as a call, by keyword wherever that is the same call on both sides."""
    parameters, values = setting.parameters, [bare(value) for value in case[2]]
    layout = [
        (how, i) for how, i in arrangement(parameters, values) if how[:4] != "star" or values[i][2]
    ]
    theirs = setting.profiles[1].parameters or ()
    same = all(
        (how != "positional" or parameters[i].kind == "either") and how != "star"
        for how, i in layout
    ) and [p[:2] for p in parameters] == [p[:2] for p in theirs[: len(parameters)]]
    target, arguments = node("name", head=name), []
    for how, index in layout:
        value = values[index]
        if how == "self":
            target = node("step", [value], setting.attribute)
        elif how == "star" and value[0] in ("tuple", "list"):
            arguments += value[2]
        elif how in ("star", "stars"):
            arguments.append(node(how, [value]))
        else:
            arguments.append(
                keyword(parameters[index].name, value) if same or how == "keyword" else value
            )
    if setting.kind == "setter":
        return f"{script(target, (), called=False)} = {spell(values[-1])}"
    return script(target, arguments, called=setting.kind != "property")


def outcome_text(seen: Observation) -> str:
    value = spell(thaw(seen.value), _SHOWN)
    verbs = {"returned": "returned ", "raised": "raised ", "unbuilt": "could not build the input: "}
    return verbs.get(seen.kind, "") + value


def place_of(found: Mismatch) -> Place:
    path, old, new = found.difference
    # Two long texts are shown from just before where they part.
    if type(old) is type(new) and type(old) in (str, bytes) and max(len(old), len(new)) > 120:
        start = max(sum(1 for _ in takewhile(bool, map(eq, old, new))) - 20, 0)
        path, old, new = f"{path}[{start}:]" if start else path, old[start:], new[start:]
    return Place(f"{found.part}{path}", spell(old, 200), spell(new, 200))


def _bind(source: Source, setting: Setting, side: int | None = None) -> Binding:
    file = source.file and setting.relative(source.file, side or 0)
    revision = setting.revisions[side] if setting.revisions and side is not None else None
    return Binding(
        source.name, file, source.line, source.sha256, **(asdict(revision) if revision else {})
    )


def _seen(seen: Observation, setting: Setting, side: int) -> Seen:
    where = seen.where and f"{setting.relative(seen.where[0], side)}:{seen.where[1]}"
    value = encode(thaw(seen.value)) if len(seen.value) <= _STORED else None
    after = {label: spell(thaw(frozen), _SHOWN) for label, frozen in seen.after}
    return Seen(seen.kind, outcome_text(seen), value, where, after)


def _signature(trial: Trial, setting: Setting) -> str:
    def part(seen: Observation, side: int) -> object:
        if seen.kind in STUCK:
            return "limit"
        frozen = (seen.value, *(value for _, value in seen.after))
        values = [
            sha256_hex(f if len(f) > _STORED else ADDRESS.sub("", ascii(encode(thaw(f)))))
            for f in frozen
        ]
        return (
            seen.kind,
            values,
            seen.where and (setting.relative(seen.where[0], side), seen.where[1]),
        )

    return digest([part(trial.old, 0), part(trial.new, 1)])


def _rules(setting: Setting) -> Rules:
    options = setting.options

    def bound(helper: object) -> Binding:
        return _bind(source_of(helper), setting)

    return Rules(
        bound(options.compare) if options.compare else None,
        bound(options.normalize) if options.normalize else None,
        options.rtol,
        options.atol,
        "same type and message",
        options.compare_output,
        options.max_items,
        options.timeout,
        {name: [bound(e.capture), bound(e.restore)] for name, e in options.side_effects.items()},
    )


def _card(checked: Replay, original: Term, setting: Setting, secrets: Secrets) -> CardRecord:
    first = checked.first
    assert first.mismatch is not None
    rules = _rules(setting)
    old, new = (_bind(p.source, setting, side) for side, p in enumerate(setting.profiles))
    values = given(setting.parameters, first.case)
    names = [name for value in values.values() for name in names_in(value)]
    witness = Input(
        secrets.as_code(call_text(setting, first.case, setting.callee or old.name)),
        {name: encode(value) for name, value in values.items()},
        {name: encode(value) for name, value in given(setting.parameters, original).items()},
        not any(map(why_not_importable, names)),
    )
    place = place_of(first.mismatch)
    bound = {
        "old version": old,
        "new version": new,
        "comparator": rules.comparator,
        "normalizer": rules.normalizer,
    }
    reservations = [
        f"The source of the {role} is not available, so it is not bound."
        for role, binding in bound.items()
        if binding and binding.source_sha256 is None
    ]
    if not checked.stable:
        reservations.append("The difference did not happen in the same way every time.")
    basis = [
        "kind of outcome",
        "value, or exception type and message",
        *(label for label, _ in first.old.after),
    ]
    if first.old.where or first.new.where:
        basis.append("exception source location")
    differ = "differ" if checked.stable else "were seen to differ"
    return CardRecord(
        "ordeal.divergence-evidence/v1",
        card_id(checked, setting),
        "exploratory" if reservations else "supported",
        Claim(f"On the recorded input, the two versions {differ} at: {place.where}.", setting.name),
        Revisions(old, new),
        rules,
        witness,
        Observations(_seen(first.old, setting, 0), _seen(first.new, setting, 1), place),
        Replays(
            len(checked.runs),
            sum(checked.matches),
            _signature(first, setting),
            [_signature(run, setting) for run in checked.runs],
            basis,
            checked.self_checks,
            checked.stable,
        ),
        boundaries(checked.stable, reservations),
    )


def boundaries(stable: bool, reservations: list[str]) -> Boundaries:
    return Boundaries(
        "a difference for this input, these sources, these rules and this runtime"
        if stable
        else "nothing: this is a lead, not a finding",
        list(_NOT_ESTABLISHED),
        reservations,
        f"{sys.implementation.name} {sys.version.split()[0]} on {sys.platform}",
    )
