"""`ordeal explore` as one call."""

import shlex

from ..compose import ComposeConfig, ComposeRunner, ExploreResult
from ..core.errors import OrdealError
from ..core.events import Event, OnEvent, ignore
from ..core.files import StrPath, shown_path, workspace_root
from .promotion import Finding, promote


def explore(
    config: ComposeConfig | StrPath = "ordeal.toml",
    *,
    seed: int | None = None,
    save_artifacts: bool = False,
    on_event: OnEvent | None = None,
) -> ExploreResult:
    """Start an app, use it, break it, and check that it recovers.

    Args:
        config: The settings, or the path of a TOML file with a `[compose]` table.
        seed: In place of the config's own.
        save_artifacts: Keep a finding as a guard, named in the result's `finding`. If it cannot be
            kept, the result is still returned, and its `notes` say why.
    """
    if not isinstance(config, ComposeConfig):
        config = ComposeConfig.load(config)
    if seed is not None:
        config = config.replace(seed=seed)
    result = ComposeRunner(config, on_event=on_event).run()
    if not (save_artifacts and result.failure):
        return result
    try:
        finding = promote(result)
    except OrdealError as error:
        refusal = f"Not saved as a guard. {error}"
        (on_event or ignore)(Event("save", refusal, level="warning"))
        return result.with_note(refusal)
    for note in _notes(finding, config):
        result = result.with_note(note)
    return result.with_finding(finding.id, finding.path)


def _notes(finding: Finding, config: ComposeConfig) -> list[str]:
    notes = []
    if finding.change == "unchanged":
        notes.append("This finding already had a guard, which is left as it was.")
    elif finding.change == "updated":
        notes.append("This finding already had a guard, which this run has replaced.")
    if finding.clean_attempts > config.replay_attempts:
        notes.append(f"Its guard is green only after {finding.clean_attempts} clean attempts.")
    if finding.workspace != workspace_root("."):
        place = shlex.quote(shown_path(finding.workspace))
        notes.append(f"The guard is in another workspace: give verify `--workspace {place}`.")
    return notes
