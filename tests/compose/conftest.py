import shutil
import subprocess
import uuid
from pathlib import Path

import psutil
import pytest
import yaml

from ordeal import ComposeConfig

CREATE = {
    "name": "create",
    "method": "POST",
    "path": "/items",
    "json": {"sku": "kettle"},
    "expect_status": 201,
    "capture": {"id": "json.id"},
}
READ = {
    "name": "read",
    "path": "/items/{id}",
    "expect_status": 200,
    "expect_json": {"json.id": "{id}", "json.sku": "kettle"},
}
STATIC = {"name": "static", "path": "/static", "expect_status": 200}


def containers(project):
    label = f"label=com.docker.compose.project={project}"
    return subprocess.check_output(["docker", "ps", "-aq", "--filter", label], text=True).split()


class Shop:
    """Writes out shop.py, and makes configs that run it on one engine."""

    def __init__(self, folder, free_port, image=None):
        self.folder, self.image = folder, image
        self.api, self.store, self.link = (f"127.0.0.1:{free_port()}" for _ in range(3))
        self.project = f"shop{uuid.uuid4().hex[:10]}"
        folder.mkdir()
        shutil.copy(Path(__file__).with_name("shop.py"), folder)

    def config(self, flaw="", *, env=None, linked=False, **settings):
        return ComposeConfig(root=self.folder, **self.settings(flaw, env, linked) | settings)

    def settings(self, flaw="", env=None, linked=False):
        env = {"FLAW": flaw, **(env or {})}
        common = {
            "health_path": "/health",
            "services": ["api", "store"],
            "faults": ["kill"],
            "requests": [CREATE, READ],
            "heal_seconds": 0,
            "clients": 1,
            "delay_seconds": 0.1,
        }
        return common | (self._compose if self.image else self._processes)(env, linked)

    def _processes(self, env, linked):
        def process(role, listen):
            own = {"LISTEN": listen, "STORE": self.link if linked else self.store}
            command = ["{python}", "-S", "shop.py", role]
            return {"command": command, "env": env | own | {"DATA": "{scratch}"}}

        return {
            "base_url": f"http://{self.api}",
            "processes": {"api": process("api", self.api), "store": process("store", self.store)},
            "links": [{"name": "to_store", "listen": self.link, "upstream": self.store}] * linked,
        }

    def _compose(self, env, linked):
        def service(role):
            return {
                "image": self.image,
                "command": ["python3", "-S", "/shop.py", role],
                "environment": env | {"LISTEN": ":8000", "STORE": "store:8000"},
                "volumes": ["./shop.py:/shop.py:ro"],
                "dns_opt": ["timeout:1", "attempts:1"],
                "restart": "always" if not env["FLAW"] else "no",
            }

        api = service("api") | {"ports": ["127.0.0.1::8000"]}
        services = {"api": api, "store": service("store")}
        (self.folder / "compose.yaml").write_text(yaml.safe_dump({"services": services}))
        link = {"name": "to_store", "listen": "store:8000", "upstream": "store:8000"}
        return {
            "base_url": "http://api:8000",
            "project_name": self.project,
            "links": [link] * linked,
        }

    def leftovers(self):
        if self.image:
            return containers(self.project)
        return [
            process
            for process in psutil.process_iter(["cwd", "cmdline"])
            if process.info["cwd"] == str(self.folder) and "shop.py" in process.info["cmdline"]
        ]


@pytest.fixture
def local(tmp_path, free_port):
    """The shop on local processes."""
    shop = Shop(tmp_path / "shop", free_port)
    yield shop
    assert not shop.leftovers()


@pytest.fixture(
    params=["processes", pytest.param("docker", marks=[pytest.mark.docker, pytest.mark.slow])]
)
def shop(request, tmp_path, free_port):
    """The shop on each engine in turn."""
    image = request.getfixturevalue("python_image") if request.param == "docker" else None
    shop = Shop(tmp_path / "shop", free_port, image)
    yield shop
    assert not shop.leftovers()


OPEN = {
    "name": "open",
    "method": "POST",
    "path": "/tickets",
    "json": {"title": "{unique}"},
    "capture": {"ticket": "json.id", "title": "unique"},
}
SHOW = {"name": "show", "path": "/tickets/{ticket}", "expect_json": {"json.title": "{title}"}}
LIKE = {"name": "like", "method": "POST", "path": "/tickets/{ticket}/likes"}
COUNT = SHOW | {"expect_history": {"json.likes": {"count": "like"}}}


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """Makes configs for desk.py. Its flaws come from the environment, so a test can fix them."""
    shutil.copy(Path(__file__).with_name("desk.py"), tmp_path)

    def config(flaws, *requests, linked=False, env=None, extra=None, **settings):
        monkeypatch.setenv("FLAW", flaws)
        store = "127.0.0.1:{port:7002}" if linked else "127.0.0.1:{port:7001}"

        def process(role, port):
            own = {"PORT": f"{{port:{port}}}", "STORE": store, "DATA": "{scratch}"}
            return {"command": ["{python}", "-S", "desk.py", role], "env": own | (env or {})}

        link = {"name": "kv", "listen": "127.0.0.1:7002", "upstream": "127.0.0.1:7001"}
        processes = {"api": process("api", 7000), "store": process("store", 7001)}
        defaults = {
            "base_url": "http://127.0.0.1:7000",
            "health_path": "/health",
            "processes": processes | (extra or {}),
            "links": [link] if linked else [],
            "faults": [],
            "heal_seconds": 0,
            "outage_seconds": 0,
            "replay_attempts": 1,
            "request_timeout": 20,
            "fault_probability": 1,
        }
        if settings.get("services"):
            defaults["faults"] = ["kill"]
        return ComposeConfig(root=tmp_path, requests=requests, **defaults | settings)

    return config


def names(trace):
    return [action.name for action in trace.actions[1:]]
