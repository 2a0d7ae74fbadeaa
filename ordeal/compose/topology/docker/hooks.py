"""What Compose does for a container besides starting it. We start them, so we do it too."""

import io
import shlex
import tarfile
import threading
import time

from ....core.errors import HarnessError
from .engine import Engine
from .execute import execute
from .member import Member
from .model import Model, unescape
from .project import Project

_HOOK_SECONDS = 600.0


def copy_files_in(engine: Engine, project: Project, model: Model, member: Member) -> None:
    """Put in the `configs` and `secrets` that have no file which could be mounted."""
    buffer, any_file = io.BytesIO(), False
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for kind, home in (("configs", "/"), ("secrets", "/run/secrets/")):
            for entry in member.service.data.get(kind) or ():
                use = entry if isinstance(entry, dict) else {"source": entry}
                declared = model.data[kind][use["source"]]
                if declared.get("environment"):
                    content = project.variable(declared["environment"]).encode()
                elif "content" in declared:
                    content = unescape(declared["content"]).encode()
                else:
                    continue
                target = unescape(use.get("target") or use["source"])
                file = tarfile.TarInfo((target if target.startswith("/") else home + target)[1:])
                mode = use.get("mode", 0o444)
                file.mode = int(mode, 8) if isinstance(mode, str) else mode
                file.uid, file.gid = int(use.get("uid") or 0), int(use.get("gid") or 0)
                file.size, file.mtime, any_file = len(content), int(time.time()), True
                archive.addfile(file, io.BytesIO(content))
    if any_file:
        engine.api.put_archive(member.id, "/", buffer.getvalue())


def run_hooks(
    engine: Engine, member: Member, when: str, cancel: threading.Event | None = None
) -> None:
    """Run its "post_start" or "pre_stop" commands. One that fails is an error, as in Compose."""
    for hook in member.service.data.get(when) or ():
        words = hook["command"]
        command = shlex.split(unescape(words)) if isinstance(words, str) else map(unescape, words)
        variables = (hook.get("environment") or {}).items()
        options = {
            "user": hook.get("user") or "",
            "privileged": bool(hook.get("privileged")),
            "workdir": hook.get("working_dir"),
            "environment": {name: unescape(v) for name, v in variables if v is not None},
        }
        try:
            code = execute(engine, member.id, [*command], _HOOK_SECONDS, cancel, **options).code
        except ConnectionRefusedError:  # It has exited, which the caller is about to see.
            return
        if code != 0 and engine.status(member.id) == "running":
            how = "did not end" if code is None else f"exited with code {code}"
            raise HarnessError(f"A {when} hook of {str(member.unit)!r} {how}.")
