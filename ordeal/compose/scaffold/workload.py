"""The requests that an OpenAPI document suggests: a login, pairs that keep data, and reads."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from .drafts import Draft, snake_case
from .login import Access, find_access
from .openapi import Api, Operation
from .pairs import Pairs

MAX_READS = 40
# Each request lengthens a run, and a plain read can show little that a pair does not.
MAX_READS_BESIDE_PAIRS = 5
MAX_SUGGESTIONS = 10

# Some APIs act on a GET. These words in a path or an operation's id give them away.
_ACTS = re.compile(
    r"(^|_)(cancel|clear|crash|create|delete|destroy|disable|drop|enable|flush|kill|purge|reboot"
    r"|refresh|remove|reset|restart|revoke|send|shut_?down|stop|sync|trigger|unsubscribe|update"
    r"|(log|sign)_?(out|off))(_|$)"
)
_ENDLESS = {"text/event-stream", "multipart/x-mixed-replace"}


@dataclass
class Workload:
    """What was drafted.

    Attributes:
        open_paths: The paths that anyone can GET as they stand, among which to look for health.
        kept: The kinds of thing that are created and read back.
        left_out: How many GET operations will not be sent, and `unlisted` how many are not shown.
    """

    drafts: list[Draft] = field(default_factory=list)
    access: Access = field(default_factory=Access)
    open_paths: list[str] = field(default_factory=list)
    kept: tuple[str, ...] = ()
    left_out: int = 0
    unlisted: int = 0


def draft_workload(api: Api, variables: Collection[str] = ()) -> Workload:
    """`variables` are the names that Compose's `.env` sets."""
    access = find_access(api, variables)
    pairs = Pairs(api, access)
    pairs.find()
    things = pairs.things.values()
    paired = {operation for thing in things for operation in thing.used}
    reads = {
        each: _read(each, access)
        for each in api.operations
        if each.method == "GET" and each not in paired and _only_reads(each)
    }
    ready = [each for each in reads.values() if not each.lacks]
    ready = ready[: MAX_READS_BESIDE_PAIRS if things else MAX_READS]
    lacking = [*pairs.lacking, *(each for each in reads.values() if each.lacks)][:MAX_SUGGESTIONS]
    drafts = [
        *access.drafts,
        *(each for thing in things for each in thing.drafts),
        *ready,
        *lacking,
    ]
    uses = Counter[str]()
    for each in drafts:
        uses[each.name] += 1
        if uses[each.name] > 1:  # No name from a document has a hyphen, so this cannot clash.
            each.name += f"-{uses[each.name]}"
    left_out = len(reads) - len(ready)
    return Workload(
        drafts=drafts,
        access=access,
        open_paths=[each.path for op, each in reads.items() if not each.lacks and not op.security],
        kept=tuple(thing.noun for thing in things),
        left_out=left_out,
        unlisted=left_out - sum("method" not in each.settings for each in lacking),
    )


def _only_reads(get: Operation) -> bool:
    words = "_".join(map(snake_case, (*get.route.split("/"), get.name)))
    endless = get.produces & _ENDLESS or "101" in get.responses
    return not (get.deprecated or _ACTS.search(words) or endless)


def _read(get: Operation, access: Access) -> Draft:
    path, headers, lacks = access.target(get, {})
    if get.elsewhere:
        return Draft(get.name, path, lacks="is described in another file")
    codes = get.statuses
    if access.ordinary and get.security:  # The document does not say which are for administrators.
        codes = [*(codes or [200]), 403]
    settings = {"headers": headers, "expect_status": codes[0] if len(codes) == 1 else codes}
    why = f"needs {' and '.join(dict.fromkeys(lacks))}" if lacks else ""
    return Draft(get.name, path, settings, lacks=why)
