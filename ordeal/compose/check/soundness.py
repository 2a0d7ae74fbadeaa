"""Whether a run in which no promise broke shows anything."""

from ..history.actions import Restore, Send, judged
from ..history.trace import Trace
from .coverage import masked_reads


def why_unsound(trace: Trace) -> str:
    """Say why an exploration with no failure proves nothing. Empty if it does prove something."""
    if trace.ending != "complete":
        return trace.error or "the run was interrupted"
    if not any(judged(trace.actions)):
        return "no promise was checked"
    return never_succeeded(trace) or _no_fault_landed(trace) or _idle_link(trace) or _stale(trace)


def never_succeeded(trace: Trace) -> str:
    sends = [action for action in trace.actions if isinstance(action, Send)]
    if not sends or any(send.status and send.status < 400 for send in sends):
        return ""
    seen = ", ".join(sorted({str(send.status or send.error) for send in sends}))
    return f"no request ever succeeded ({seen}). Check base_url, and the paths and bodies"


def checked_data(trace: Trace) -> bool:
    """Whether any read would have noticed the loss of something that the workload wrote."""
    reads, masked = trace.config.workload.data_reads, masked_reads(trace)
    reaching = any(target.service for target in trace.config.targets)
    return any(
        send.name in reads and index not in masked and (send.status or 400) < 400
        for index, send, after, _ in judged(trace.actions)
        if after or not reaching
    )


def _no_fault_landed(trace: Trace) -> str:
    targets = trace.config.targets
    # A fault at our own client is no stand-in for one that was meant to reach the app.
    reaching = any(target.service for target in targets)
    if not targets or any(
        after and (after.service or not reaching) for _, _, after, _ in judged(trace.actions)
    ):
        return ""
    tried = (action for action in trace.actions if isinstance(action, Restore))
    missed = next((f" ({a.target}: {a.note})" for a in tried if not a.landed and a.note), "")
    return (
        f"faults are configured, but none{' that reaches the app' if reaching else ''} "
        f"landed{missed}. For a run without faults, set faults = []"
    )


def _idle_link(trace: Trace) -> str:
    idle = [name for name, carried in trace.stack.links.items() if carried == "nothing"]
    sent = {action.name for action in trace.actions if isinstance(action, Send)}
    if not idle or trace.purpose != "exploration" or sent < trace.config.operations.keys():
        return ""
    return (
        f"no traffic ever reached the link {idle[0]!r}, so nothing was tested on it. Point its "
        "caller at `listen`, or remove the link"
    )


def there_before(trace: Trace, read: str | None = None) -> str:
    """Name a write whose promised value was there on a fresh stack, before it was first sent.

    With `read`, only a value that this operation promises counts.
    """
    restated, seen = trace.config.workload.restated, set()
    for action in trace.actions if restated else ():
        if isinstance(action, Send) and action.name in restated and action.name not in seen:
            seen.add(action.name)
            if action.unchanged and read in (None, *restated[action.name]):
                read = read or restated[action.name][0]
                return (
                    f"what {read} promises was there before {action.name} "
                    "wrote it, so losing that write would not show. Write {unique}, or clear "
                    "the state that outlives a reset"
                )
    return ""


def _stale(trace: Trace) -> str:
    workload = trace.config.workload
    restating = {read for reads in workload.restated.values() for read in reads}
    return there_before(trace) if workload.data_reads <= restating else ""
