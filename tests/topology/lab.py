"""Stacks made to order, and what the tests need in order to look at them from outside."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlencode

from ordeal.compose.topology import Process, StackSpec, Unit, open_pool, open_topology
from ordeal.compose.topology.docker.program import compose_command

API, PEER = Unit("api"), Unit("peer")
APP = Path(__file__).with_name("app.py")

# Holds a stack, with one fault in place, until it is killed.
VICTIM = """
import pickle, sys, time
from ordeal.compose.topology import Unit, open_topology
spec, service, how = pickle.load(sys.stdin.buffer)
stack = open_topology(spec, lambda event: None)
stack.up()
stack.disrupt(Unit(service), how)
print("in place", flush=True)
time.sleep(600)
"""


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "never came true"
        time.sleep(0.02)
    return value


def get(address, action="me", **query):
    """Return the app's answer in a list, or an empty list if there is none."""
    if address is None:
        return []
    try:
        with closing(HTTPConnection(*address, timeout=20)) as connection:
            connection.request("GET", f"/{action}?{urlencode(query)}")
            return [json.loads(connection.getresponse().read())]
    except (OSError, HTTPException):
        return []


def phases(stack):
    return {str(unit): state.phase for unit, state in stack.states().items()}


class Lab:
    """One project folder. `open()` gives topologies on it, which `close()` takes down."""

    def __init__(self, folder, free_port):
        self.name = f"lab{uuid.uuid4().hex[:10]}"
        self.root = folder / self.name
        self.root.mkdir()
        shutil.copy(APP, self.root)
        self.free_port = free_port
        self.events = []
        self.opened = []
        self.pools = []

    def open(self, build=True, **options):
        self.opened.append(open_topology(self.spec(**options), self.events.append, build=build))
        return self.opened[-1]

    def pool(self, jobs=None, **options):
        self.pools.append(open_pool(self.spec(**options), self.events.append, jobs=jobs))
        return self.pools[-1]

    def up(self, **options):
        stack = self.open(**options)
        stack.up()
        self.ask(stack)
        return stack

    def ask(self, stack, action="me", service="api", **query):
        where = service, self.ports[service]
        eventually(lambda: get(stack.address(*where)))
        [answer] = get(stack.address(*where), action, **query)
        return answer

    def notes(self):
        return " ".join(event.message for event in self.events if event.level != "progress")

    def killed_run(self, service, how, **options):
        """Leave behind what a run does that gets SIGKILL in the middle of a fault."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", VICTIM], **pipes) as victim:
            try:
                pickle.dump((self.spec(**options), service, how), victim.stdin)
                victim.stdin.flush()
                assert victim.stdout.readline() == b"in place\n"
            finally:
                victim.kill()

    def close(self):
        for pool in self.pools:
            pool.close()
        for stack in self.opened:
            stack.down()


class ProcessLab(Lab):
    python = "{python}"

    def __init__(self, folder, free_port):
        super().__init__(folder, free_port)
        self.ports = {"api": free_port(), "peer": free_port()}
        self.processes = {name: self.app(name) for name in self.ports}
        self.peer_address = f"127.0.0.1:{self.ports['peer']}"
        self.link_address = f"127.0.0.1:{free_port()}"

    def app(self, name, **env):
        env = {"PORT": str(self.ports[name]), "BIND": "127.0.0.1", "DATA": "{scratch}", **env}
        return Process(("{python}", "app.py"), env)

    def add_job(self, name, script):
        self.processes[name] = Process(("sh", "-c", script))

    def tell(self, service, name, value):
        self.processes[service].env[name] = value

    def give_disk(self, service):
        """Each has {scratch} already."""

    def spec(self, **options):
        defaults = {"endpoint": ("api", self.ports["api"]), "services": ("api", "peer")}
        defaults["fresh_volumes"] = True
        return StackSpec(root=self.root, processes=self.processes, **defaults | options)


class DockerLab(Lab):
    python = "python3"

    def __init__(self, folder, free_port, image):
        import docker

        super().__init__(folder, free_port)
        self.image = image
        self.docker = docker.from_env()
        self.ports = {"api": 8000, "peer": 8000}
        self.private = True
        self.file = {"services": {"api": self.app()}}
        self.peer_address, self.link_address = "peer:8000", f"to-peer:{free_port()}"

    @property
    def services(self):
        return self.file["services"]

    def app(self, volumes=(), **more):
        return {
            "image": self.image,
            "command": ["python3", "/app.py"],
            "volumes": ["./app.py:/app.py:ro", *volumes],
            "ports": ["127.0.0.1::8000"],
            "dns_opt": ["timeout:1", "attempts:1"],
            **more,
        }

    def add_job(self, name, script, **more):
        self.services[name] = {"image": self.image, "command": ["sh", "-c", script], **more}

    def tell(self, service, name, value):
        self.services[service].setdefault("environment", {})[name] = value

    def give_disk(self, service):
        self.file["volumes"] = {"data": {}}
        self.services[service]["volumes"].append("data:/data")
        self.tell(service, "DATA", "/data")

    def write(self):
        if self.file:
            (self.root / "compose.yaml").write_text(
                json.dumps(self.file, ensure_ascii=False), encoding="utf-8"
            )

    def spec(self, **options):
        self.write()
        listed = tuple(name for name in self.ports if name in self.file.get("services", ["api"]))
        defaults = {"endpoint": ("api", 8000), "services": listed, "startup_timeout": 60}
        defaults["fresh_volumes"] = self.private
        return StackSpec(root=self.root, **defaults | options)

    def compose(self, *arguments):
        """Run Compose as the user would."""
        self.write()
        done = subprocess.run([*compose_command(), *arguments], cwd=self.root, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()

    def _named(self, things):
        return [thing for thing in things if self.name in thing.name]

    def containers(self):
        """Return the containers of this project and of any private copy, by service."""
        found = self.docker.containers.list(
            all=True, filters={"name": self.name}, ignore_removed=True
        )
        return {each.labels["com.docker.compose.service"]: each for each in found}

    def networks(self):
        return self._named(self.docker.networks.list())

    def volumes(self):
        return self._named(self.docker.volumes.list())

    def leftovers(self):
        return [each.name for each in (*self.containers().values(), *self.networks())]

    def close(self):
        try:
            super().close()
        finally:
            for each in self.docker.api.containers(all=True, filters={"name": self.name}):
                self.docker.api.remove_container(each["Id"], v=True, force=True)
            for each in (*self.networks(), *self.volumes()):
                each.remove()
            for image in self.docker.images.list(f"{self.name}*"):
                for tag in image.tags:
                    if tag.startswith(self.name):
                        self.docker.images.remove(tag)
            self.docker.close()


def is_alive(pid):
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def journals():
    return list(Path(os.environ["XDG_STATE_HOME"]).glob("ordeal/stacks/*.json"))
