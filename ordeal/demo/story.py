"""Find, save, red, fix, green."""

from dataclasses import replace

from ..core.errors import OrdealError
from ..core.events import Event, OnEvent, ignore
from ..core.files import StrPath, shown_path
from ..guard import explore, promote, verify
from .folder import fix_shop, write_shop
from .result import DemoResult


def run_demo(
    directory: StrPath | None = None, *, docker: bool = False, on_event: OnEvent | None = None
) -> DemoResult:
    """Write out the shop, find its bug, save a guard, see it red, fix the bug and see it green.

    Args:
        directory: A new or empty folder. By default `ordeal-demo`, numbered if that is taken.
        docker: Run the shop in containers, and not as local processes.
    """
    listener = on_event or ignore

    def step(phase: str) -> OnEvent:
        def relay(event: Event) -> None:
            if event.level == "progress":
                listener(Event(phase, event.message, event.done, event.total))
            elif event.level == "warning":
                listener(event)

        return relay

    folder = write_shop(directory)
    config = "ordeal.docker.toml" if docker else "ordeal.toml"
    try:
        found = explore(folder / config, on_event=step("find"))
        result = DemoResult(folder=folder, config=config, found=found)
        if found.failure is None:
            return result
        finding = promote(found)
        red = verify(finding.id, workspace=folder, on_event=step("red"))
        result = replace(result, finding=finding, red=red)
        if red.guards[0].outcome != "reproduced":
            return result
        fix_shop(folder)
        green = verify(workspace=folder, on_event=step("green"))
        return replace(result, green=green)
    except OrdealError as error:
        error.add_note(f"The demo's files are in {shown_path(folder)}")
        raise
