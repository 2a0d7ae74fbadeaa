"""Promises about data: an operation that creates a thing, with the one that reads it back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from .drafts import Draft, selector, snake_case, toml
from .login import Access
from .openapi import PARAMETER, Api, Operation, Table
from .samples import UNIQUE, Lacks, Sampler

MAX_PAIRS = 8
_MAX_TRIED = 200
_MAX_PROMISES = 3
_SECONDS_TO_APPEAR = 10

_IDS = ("id", "uuid", "uid", "pk", "slug", "key", "code")
_CREATES = {"create", "upsert", "set", "store", "save", "add", "upload", "write"}
_UPDATES = {"update", "edit", "replace", "modify"}
# Kinds of thing that an ordinary account may not make.
_PRIVILEGED = {"admin", "user", "account", "role", "permission", "group", "tenant"}
# Making one of these reaches outside the stack, or makes something that is meant not to last.
_LEFT_ALONE = re.compile(
    r"webhook|hook|invit|sms|mail|session|token|login|lock|lease|backup|import"
)


@dataclass
class Thing:
    """A kind of thing that the draft creates.

    Attributes:
        placeholder: The template of the latest one's id.
    """

    noun: str
    placeholder: str
    drafts: tuple[Draft, Draft]
    used: tuple[Operation, Operation]


@dataclass
class Pairs:
    """Finds the pairs of an API, parents before their children.

    Attributes:
        things: By the shape of the route that reads one.
        lacking: The pairs that could not be drafted, each with the reason.
    """

    api: Api
    access: Access
    things: dict[str, Thing] = field(default_factory=dict)
    lacking: list[Draft] = field(default_factory=list)

    def find(self) -> None:
        waiting = sorted(self._candidates(), key=lambda pair: pair[1].shape.count("{}"))[
            :_MAX_TRIED
        ]
        progress = True
        while progress and len(self.things) < MAX_PAIRS:
            progress, self.lacking = False, []
            for create, read in list(waiting):
                if len(self.things) == MAX_PAIRS:
                    break
                try:
                    self.things[read.shape] = self._thing(create, read)
                except Lacks as why:
                    path = self.access.target(create, self.known(create))[0]
                    settings = {"method": create.method}
                    self.lacking.append(Draft(create.name, path, settings, lacks=f"needs {why}"))
                else:
                    waiting.remove((create, read))
                    progress = True

    def known(self, operation: Operation) -> dict[str, str]:
        """Return the placeholder for each of a route's parameters that names a drafted thing."""
        found = {}
        for match in PARAMETER.finditer(operation.route):
            thing = self.things.get(PARAMETER.sub("{}", operation.route[: match.end()]))
            if thing and thing.placeholder:
                found[match[1]] = thing.placeholder
        return found

    def _candidates(self) -> Iterator[tuple[Operation, Operation]]:
        usable = [each for each in self.api.operations if not each.deprecated and each.data]
        writes = {(each.method, each.shape): each for each in usable}
        for read in usable:
            collection = read.shape.removesuffix("/{}")
            if read.method != "GET" or collection == read.shape or _LEFT_ALONE.search(_noun(read)):
                continue
            ends = ("", "s", "/create", "/add", "/new")
            places = [*(collection + end for end in ends), collection.removesuffix("s")]
            options = [writes.get(("POST", place)) for place in places]
            keyed = filter(None, (writes.get((method, read.shape)) for method in ("PUT", "POST")))
            options += [each for each in keyed if _creates_at_its_key(each)]
            create = next(filter(None, options), None)
            if create and create not in self.access.used and "search" not in create.words:
                yield create, read

    def _reference(self, noun: str) -> str | None:
        named = (each for each in self.things.values() if f"_{noun}".endswith(f"_{each.noun}"))
        return next((each.placeholder for each in named if each.placeholder), None)

    @cached_property
    def _nouns(self) -> set[str]:
        return {_noun(each) for each in self.api.operations if each.shape.endswith("/{}")}

    def _target(self, operation: Operation, own: dict[str, str]) -> tuple[str, Table]:
        path, headers, lacks = self.access.target(operation, self.known(operation) | own)
        if lacks:
            raise Lacks(" and ".join(dict.fromkeys(lacks)))
        return path, headers

    def _thing(self, create: Operation, read: Operation) -> Thing:
        noun = name = _noun(read)
        while any(name == each.noun for each in self.things.values()):
            name = f"other_{name}"
        for_admins = (create.words | create.summary_words) & {"admin", "superuser"}
        if self.access.ordinary and create.security and (for_admins or noun in _PRIVILEGED):
            raise Lacks("an administrator's account")
        parameter, key = PARAMETER.findall(read.route)[-1], f"{name}_unique"
        chosen = _chosen_key(create) if create.shape == read.shape else {}
        path, headers = self._target(create, chosen)
        always = {parameter} - {*_IDS, *chosen}
        sampler = Sampler(self.api, self._reference, nouns=self._nouns - {noun}, always=always)
        body = sampler.settings(create)
        marks = {at: mark.replace(UNIQUE, f"{{{key}}}") for at, mark in sampler.marks.items()}
        found = _Id(f"{{{key}}}", {}) if chosen else _find_id(create, parameter, noun, name, marks)
        target, read_headers = self._target(read, {parameter: found.placeholder})
        promises = _promises(read, marks)
        if any(key in each for each in (found.placeholder, *promises.values())):
            found.capture[key] = "unique"

        headers |= body.get("headers", {})
        write = {"method": create.method, **body, "headers": headers, "capture": found.capture}
        notes = [found.note]
        if sampler.repeated:
            field_name, sent = sampler.repeated[0], toml([path, body])
            if any(each.placeholder in sent for each in self.things.values()):
                raise Lacks(f"a new {field_name} each time, which {UNIQUE} does not fit")
            write |= {"setup": True, "headers": self.access.headers | headers}
            notes.append(f"Sent once, since {UNIQUE} does not fit {field_name}.")
        check: Table = {"headers": read_headers, "expect_json": promises, "recheck": True}
        if create.statuses == [202]:
            check["within"] = _SECONDS_TO_APPEAR
        about = f"Every {name.replace('_', ' ')} must outlast each fault."
        about += "" if promises else " Add expect_json to check what it holds."
        drafts = (
            Draft(f"create_{name}", path, write, " ".join(notes).strip()),
            Draft(f"read_{name}", target if found.placeholder else f"{{{name}_url}}", check, about),
        )
        return Thing(name, found.placeholder, drafts, (create, read))


class _Id(NamedTuple):
    """How a new thing is named afterwards. With no placeholder, it has only a URL."""

    placeholder: str
    capture: Table
    note: str = ""


def _chosen_key(create: Operation) -> dict[str, str]:
    """Return the path parameter of a write that names its thing itself, with a value."""
    name = PARAMETER.findall(create.route)[-1]
    parameter = create.parameters.get(("path", name), {})
    schema = create.api.schema(parameter.get("schema") or parameter)
    if schema["type"] not in ("", "string") or schema.keys() & {"format", "enum"}:
        raise Lacks(f"a new value for each {{{snake_case(name)}}}")
    return {name: UNIQUE}


def _find_id(
    create: Operation, parameter: str, noun: str, name: str, marks: dict[tuple[str, ...], str]
) -> _Id:
    sent = [mark for at, mark in marks.items() if at and _names(at[-1], parameter, noun)]
    if source := _id_in(create, parameter, noun, anything=not sent):
        return _Id(f"{{{name}_id}}", {f"{name}_id": source})
    if sent:
        return _Id(sent[0], {})
    if "location" in map(str.lower, create.api.table(create.success.get("headers"))):
        return _Id("", {f"{name}_url": "headers.location"})
    if create.answer or create.statuses == [204]:
        raise Lacks(f"an answer that has the new {{{snake_case(parameter)}}}")
    names = "|".join(dict.fromkeys((re.sub(r"\W", ".", parameter), "id")))
    regex = rf'"(?:{names})"\s*:\s*"?([^\s",}}]+)'
    note = "The document does not describe its answer, so the id's name is a guess."
    return _Id(f"{{{name}_id}}", {f"{name}_id": {"regex": regex}}, note)


def _creates_at_its_key(write: Operation) -> bool:
    """Say whether a write to one thing's own route can make that thing."""
    said = write.words | write.summary_words
    if 201 in write.statuses or said & _CREATES:
        return True
    return write.method == "PUT" and not said & _UPDATES and "404" not in write.responses


def _noun(read: Operation) -> str:
    """Return what a route reads one of, as a name that a placeholder may have."""
    plain = [part for part in read.shape.split("/") if part and "{}" not in part]
    word = snake_case(plain[-1]) if plain else ""
    word = re.sub(r"(?<=ss|ch|sh)es$|(?<=x)es$|(?<![sui])s$", "", re.sub("ies$", "y", word))
    return word if re.match(r"[^\W\d]", word) else "item"


def _names(field_name: str, parameter: str, noun: str) -> bool:
    """Say whether a field is what a path parameter takes, as `slug` is for `{post_slug}`."""
    bare = (snake_case(each).removeprefix(f"{noun}_") for each in (field_name, parameter))
    return len(set(bare)) == 1


def _id_in(create: Operation, parameter: str, noun: str, *, anything: bool) -> str | None:
    """Return where the answer has the new thing's id. With `anything`, any usual name will do."""
    fields = [at for at, each in create.answer.items() if each["type"] not in ("object", "array")]
    # The id of an owner or a parent, nested in the answer, is not the one.
    own = [at for at in fields if len(at) == 1 or _is_envelope(at[:-1], create, noun)]
    last = snake_case(parameter).rpartition("_")[2]
    for name in (parameter, last, *(_IDS if anything else ())):
        for at in own:
            if _names(at[-1], name, noun):
                return selector(at)
    return None


def _is_envelope(steps: tuple[str, ...], operation: Operation, noun: str) -> bool:
    lone = sum(len(at) == 1 for at in operation.answer) == 1
    wrappers = {noun, "data", "result", "item", "payload", "attributes", "metadata"}
    return all(snake_case(step) in wrappers for step in steps[lone:])


def _promises(read: Operation, marks: dict[tuple[str, ...], str]) -> dict[str, str]:
    """Return where the read shows the values that the write made up."""
    if () in marks:
        is_json = any("json" in kind for kind in read.produces)
        return {} if is_json or not read.produces else {"text": marks[()]}
    noun, found = _noun(read), {}
    for sent, template in marks.items():
        for at, schema in read.answer.items():
            same = at == sent or (at[-1] == sent[-1] and _is_envelope(at[:-1], read, noun))
            if same and schema["type"] in ("", "string"):
                found[selector(at)] = template
                break
    return dict(list(found.items())[:_MAX_PROMISES])
