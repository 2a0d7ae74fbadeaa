"""Find, save, red, fix, green."""

from dataclasses import replace

from ..compose import Replayer
from ..core.errors import OrdealError, require_posix
from ..core.events import Event, OnEvent, ignore
from ..core.files import StrPath, shown_path
from ..guard import explore, promote, verify
from .folder import BUG, FIX, RACE, RACE_FIX, edit_shop, write_shop
from .result import DemoResult


def run_demo(
    directory: StrPath | None = None, *, docker: bool = False, on_event: OnEvent | None = None
) -> DemoResult:
    """Write out the shop, find its bug, save a guard, see it red, fix the bug and see it green.

    Then force a race in it, and see that fixed too.

    Args:
        directory: A new or empty folder. By default `ordeal-demo`, numbered if that is taken.
        docker: Run the shop in containers, and not as local processes. The race needs none.
    """
    require_posix("The demo")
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
        edit_shop(folder, BUG, FIX)
        green = verify(workspace=folder, on_event=step("green"))
        race = explore(folder / "ordeal.race.toml", on_event=step("race"))
        result = replace(result, green=green, race=race)
        if race.failure is None:
            return result
        edit_shop(folder, RACE, RACE_FIX + RACE)
        return replace(result, race_fixed=Replayer(race.trace, on_event=step("race")).replay(1))
    except OrdealError as error:
        error.add_note(f"The demo's files are in {shown_path(folder)}")
        raise
