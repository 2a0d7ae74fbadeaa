"""Setting the names of the two revisions side by side: what to compare, and what came or went."""

from collections.abc import Callable, Mapping, Sequence

from ...core.errors import ConfigError, did_you_mean
from ..evidence.records import SurfaceChange
from ..observe.observation import Parameter
from ..options import Options
from . import breaks
from .job import Job, Key, Plan
from .surface import Entry

# One side's public names, given further ones to look for and the name to look inside.
Survey = Callable[[Sequence[Key], str], dict[Key, Entry]]

_ROLES = ("base", "candidate")


def make_plan(
    job: Job, surveys: Sequence[Survey], problems: Mapping[tuple[int, str], str], options: Options
) -> Plan:
    plan = Plan()
    old = surveys[0]((), job.inside)
    new = surveys[1](list(old), job.inside)
    for module in job.modules:
        failures = [problems[side, module] for side in (0, 1)]
        if any(failures):
            offered = any(key.module == module and entry.promised for key, entry in old.items())
            _account_for(module, failures, offered, job, plan)
            old, new = (
                {k: e for k, e in side.items() if k.module != module} for side in (old, new)
            )
    around = job.inside.rpartition(".")[0]
    if job.inside and not old and not (plan.gaps or plan.surface or plan.unimportable):
        if not new:
            known = [key.path for key in surveys[0]((), around)]
            raise ConfigError(
                f"{job.modules[0]} has no {job.inside} at either revision. "
                f"{did_you_mean(job.inside, known)}"
            )
        plan.gaps.append(
            f"{job.modules[0]}.{job.inside}: it does not exist at the base, {job.revisions[0].ref}."
        )
    elif job.inside and old and not new:  # It may have been renamed.
        before = surveys[0]((), around)
        new = {key: entry for key, entry in surveys[1]((), around).items() if key not in before}
    plan.surface = sorted([*plan.surface, *_changes(old, new, job.inside)], key=lambda c: c.name)
    plan.keys = {key: (*old[key].written, *new[key].written) for key in _comparable(old, new)}
    if not job.only_reached and plan.keys:
        _check_helpers({key: old[key] for key in plan.keys}, options, bool(job.helpers))
    return plan


def _changes(
    old: Mapping[Key, Entry], new: Mapping[Key, Entry], inside: str
) -> list[SurfaceChange]:
    """What a package re-exports changes under each of its names, and is listed under one."""
    found = [c for c in breaks.changes(old, new) if c.kind != "added" or inside in c.name]
    homes = {str(key): entry.home for key, entry in (*new.items(), *old.items())}
    return list({(homes[c.name] or c.name, c.kind, c.detail): c for c in reversed(found)}.values())


def _comparable(old: Mapping[Key, Entry], new: Mapping[Key, Entry]) -> list[Key]:
    """Return each function once, by the name that it has where it is defined."""
    chosen: dict[tuple[str, str], Key] = {}
    for key in sorted(old, key=lambda key: not old[key].home.startswith(f"{key.module}:")):
        kinds = {old[key].kind, new[key].kind} if key in new else {"constant"}
        if "property" in kinds:
            callable_alike = kinds <= {"property", "attribute"}
        else:
            callable_alike = kinds.isdisjoint(("constant", "attribute", "class"))
        if callable_alike:
            chosen.setdefault((old[key].home or str(key), new[key].home), key)
    kept = set(chosen.values())
    return [key for key in old if key in kept]


def _account_for(module: str, failures: list[str], offered: bool, job: Job, plan: Plan) -> None:
    """Account for a module that one revision lacks, or cannot import."""
    alone = len(job.modules) == 1 and not job.only_reached
    if failures == ["", "missing"]:
        if offered or alone:
            detail = f"The module is missing at the candidate, {job.revisions[1].ref}."
            plan.surface.append(SurfaceChange(module, "removed", detail, True))
    elif failures == ["missing", ""] and not alone:
        plan.surface.append(SurfaceChange(module, "added", "A new module.", False))
    elif all(failures) and "missing" not in failures:
        plan.unimportable[module] = failures[1]
    else:
        for side, failure in enumerate(failures):
            at = f"at the {_ROLES[side]}, {job.revisions[side].ref}"
            if failure and failure != "missing":
                plan.gaps.append(f"{module}: it fails to import {at}: {failure}.")
            elif failure and failures[1 - side] in ("", "missing"):
                plan.gaps.append(f"{module}: it is missing {at}.")


def _check_helpers(entries: Mapping[Key, Entry], options: Options, given: bool) -> None:
    """A strategy that fits nothing is a slip, which must not quietly widen the domain."""
    slots = [f"{key}.{p.name}" for key, entry in entries.items() for p in entry.parameters or ()]
    for name in options.strategies if given else ():
        if not any(slot.endswith(f".{name}") for slot in slots):
            raise ConfigError(
                f"strategies names {name!r}, which is no parameter of the target. "
                f"{did_you_mean(name, {slot.rpartition('.')[2] for slot in slots})}"
            )
    for number, example in enumerate(options.examples):
        if not any(fits(example, entry.parameters or ()) for entry in entries.values()):
            raise ConfigError(
                f"examples[{number}] fits no function of the target: it gives {', '.join(example)}."
            )


def fits(example: Mapping[str, object], parameters: Sequence[Parameter]) -> bool:
    required = {p.name for p in parameters if not p.optional and p.kind not in ("star", "stars")}
    return required <= example.keys() <= {p.name for p in parameters}
