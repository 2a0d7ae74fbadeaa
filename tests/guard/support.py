"""A repository with one small app in it, and ways to get a finding there."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from ordeal import ComposeConfig, Trace, promote
from ordeal.compose.history.v2 import ReplayCount

MANIFEST = "tests/ordeal-regressions.json"

CONFIG = """\
[compose]
base_url = "http://127.0.0.1:@PORT@"
services = ["api"]
faults = ["kill"]
heal_seconds = 0
outage_seconds = 0
steps = 8

[compose.processes.api]
command = ["{python}", "-S", "notes.py", "@PORT@", "{scratch}"]

[[compose.requests]]
name = "write"
method = "POST"
path = "/notes"
expect_status = 201
capture = { id = "json.id" }

[[compose.requests]]
name = "read"
path = "/notes/{id}"
expect_status = 200
"""


class Repo:
    """`found` is a real finding of the same app, which saves exploring it in every test."""

    def __init__(self, root, port, found=None):
        self.root, self.port, self.found = root, port, found
        self.manifest, self.config_path = root / MANIFEST, root / "ordeal.toml"
        (root / ".git").mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("notes.py"), root)
        self.config_path.write_text(CONFIG.replace("@PORT@", str(port)))
        self.mode("buggy")

    def mode(self, name):
        (self.root / "mode").write_text(name)

    def config(self, **changes):
        return ComposeConfig.load(self.config_path).replace(**changes)

    def add_to_last_request(self, line):
        self.config_path.write_text(f"{self.config_path.read_text()}{line}\n")

    def trace(self, name="read", counts=(3, 3), root=".", **settings):
        """The finding, moved here. Another name for its failing request makes it another one."""
        text = self.found.trace.to_bytes().decode().replace('"read', f'"{name}')
        data = json.loads(text)
        data["config"]["base_url"] = f"http://127.0.0.1:{self.port}"
        data["config"]["processes"]["api"]["command"][3] = str(self.port)
        data["config"] |= settings
        data["root"] = root
        trace = Trace.from_bytes(json.dumps(data).encode(), workspace=self.root)
        return replace(trace, replay=ReplayCount(*counts))

    def guard(self, *arguments, **settings):
        return promote(self.trace(*arguments, **settings))

    def records(self):
        return json.loads(self.manifest.read_text())["records"]

    def edit_record(self, **changes):
        data = json.loads(self.manifest.read_text())
        data["records"][0] |= changes
        self.manifest.write_text(json.dumps(data))

    def rebind(self, finding, trace):
        """Replace a guard's trace and its hash alike, as an edit on purpose would."""
        trace.save(finding.path)
        self.edit_record(sha256=trace.digest())

    def snapshot(self):
        return snapshot(self.root)


def snapshot(folder):
    """Every path with its time of change, which a file that came and went would show in."""
    return {path: path.lstat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


def with_command(trace, *words):
    process = trace.config.processes["api"]
    return {"api": structs.asdict(process) | {"command": [*process.command, *words]}}
