"""Nothing of the user's is lost or changed."""

import os
import shutil
import signal
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from ordeal.compose.topology import open_topology
from ordeal.core.errors import ConfigError, HarnessError

from .lab import API, PEER, eventually, journals, phases

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("theirs")]


def picture(lab):
    return {name: (each.id, each.status) for name, each in lab.containers().items()}


def test_each_container_is_left_as_it_was_found(containers, compose_version):
    lab = containers
    lab.services["api"]["environment"] = {"PRICE": "$$5", "UNSET_": None}
    lab.services["peer"] = lab.app(healthcheck={"test": "true"}, restart="on-failure:2")
    lab.services["worker"] = lab.app(
        ports=[], command="sh -c 'trap exit TERM; echo; sleep 600 & wait'"
    )
    lab.add_job("seed", "echo seeded")
    lab.compose("up", "--detach")
    theirs = lab.containers()
    theirs["seed"].wait()
    eventually(theirs["worker"].logs)
    theirs["peer"].pause()
    theirs["worker"].stop()
    before = picture(lab)
    lab.services["extra"] = lab.app()

    stack = lab.up()
    assert phases(stack) == dict.fromkeys(lab.services, "running") | {"seed": "finished"}
    facts = stack.facts()
    assert (set(facts.adopted), facts.stale) == (before.keys(), ())
    assert "your container of 'api'" in facts.lasting
    boots = [lab.ask(stack)["boot"], lab.containers()["extra"].id]
    stack.disrupt(API, "pause")
    stack.reset()
    assert lab.ask(stack)["boot"] == boots[0]
    assert lab.containers()["extra"].id != boots[1]
    stack.disrupt(API, "kill")
    stack.down()
    assert picture(lab) == before
    assert theirs["seed"].logs() == b"seeded\n"
    assert len(lab.networks()) == 1


def test_a_killed_run_is_healed_whatever_its_fault(containers):
    lab = containers
    lab.compose("up", "--detach")
    before = picture(lab)
    for how, done in (("pause", "unpaused"), ("partition", "reconnected"), ("stop", "started")):
        lab.killed_run("api", how)
        stack = lab.up()
        assert f"Healed the stack: {done} api" in lab.notes()
        assert "200" in lab.ask(stack, "dial", to="api:8000")
        stack.down()
        assert picture(lab) == before


def test_healing_spares_what_the_user_has_made_since(containers):
    lab = containers
    lab.killed_run("api", "kill")
    lab.compose("up", "--detach", "--force-recreate")
    before = picture(lab)
    stack = lab.up()
    assert stack.facts().adopted == ("api",)
    stack.down()
    assert picture(lab) == before


def test_lasting_data_is_kept_and_its_writers_get_to_say_farewell(containers):
    lab = containers
    (lab.root / "folder").mkdir()
    lab.file["volumes"] = {"data": {}}
    lab.services["api"] = lab.app(
        volumes=["data:/data", "/anonymous"], environment={"DATA": "/data"}
    )
    lab.services["peer"] = lab.app(
        volumes=["./folder:/data"], environment={"DATA": "/data"}, volumes_from=["api:ro"]
    )
    stack = lab.up()

    def anonymous():
        mounts = lab.containers()["api"].attrs["Mounts"]
        return {each["Name"] for each in mounts if each["Destination"] == "/anonymous"}

    made = anonymous()
    lab.ask(stack, service="peer")
    assert stack.facts().lasting == ("the named volume 'data'",)
    lab.ask(stack, "write", service="peer", name="row", text="kept")
    assert stack.facts().lasting[1:] == ("the bind mount at '/data' in 'peer'",)
    stack.disrupt(PEER, "pause")
    stack.reset()
    assert lab.ask(stack, "read", name="farewell") == "said"
    assert {path.name for path in (lab.root / "folder").iterdir()} == {"row", "farewell"}
    made |= anonymous()
    stack.down()
    assert len(made) == 2
    assert not made & {volume.name for volume in lab.docker.volumes.list()}
    assert [volume.name for volume in lab.volumes()] == [f"{lab.name}_data"]
    assert not lab.leftovers()


def test_a_kept_stack_is_adopted_and_seen_to_go_stale(containers, compose_version):
    lab = containers
    (lab.root / "Dockerfile").write_text(f"FROM {lab.image}\nENV FIX={lab.name}-1\n")
    lab.services["api"] = lab.app(build=".", environment={"DB_PASSWORD": "old-secret"})
    del lab.services["api"]["image"]
    stack = lab.up(keep_running=True)
    first_image = stack.facts().images["api"]
    stack.disrupt(API, "pause")
    stack.down()
    before = picture(lab)
    assert before["api"][1] == "running"
    assert f"docker compose -p {lab.name} down" in lab.notes()

    def staleness(**options):
        stack = lab.up(**options)
        found = stack.facts().stale
        stack.down()
        assert picture(lab) == before
        return found

    (lab.root / "Dockerfile").write_text(f"FROM {lab.image}\nENV FIX={lab.name}-2\n")
    assert staleness(build=False) == ()
    lab.services["api"]["environment"]["DB_PASSWORD"] = "new-secret"
    assert staleness() == (
        "'api' was created with other environment (DB_PASSWORD)",
        "'api' runs another image than the one that it would get now",
    )
    lab.containers()["api"].remove(force=True)
    lab.docker.images.remove(first_image)


def test_any_edited_setting_makes_a_container_stale(containers, compose_version):
    containers.compose("up", "--no-start")
    containers.services["api"]["shm_size"] = "32m"
    assert containers.up().facts().stale == ("'api' was created with other settings",)


def test_code_that_is_newer_than_its_container_makes_it_stale(containers):
    lab = containers
    (lab.root / "src").mkdir()
    (lab.root / "src" / "views.py").write_text("fixed = True")
    lab.services["api"] = lab.app(volumes=["./src:/src"], environment={"DATA": "/src"})
    lab.compose("up", "--detach")

    def staleness():
        stack = lab.up()
        lab.ask(stack, "write", name="rows.json", text="[]")
        found = stack.facts().stale
        stack.down()
        return found

    assert staleness() == staleness() == ()
    (lab.root / "src" / "views.py").write_text("fixed = False")
    os.utime(lab.root / "src" / "views.py", (0, 0))
    assert staleness() == ("'api' was started before '/src/views.py' last changed",)


@pytest.mark.parametrize("how", ["disk_full", "readdress"])
def test_faults_that_would_do_lasting_harm_are_refused(containers, how):
    with pytest.raises(ConfigError, match="needs a private copy"):
        containers.open(disruptions=(how,)).up()
    assert not containers.leftovers()


def test_a_namesake_from_another_folder_is_not_adopted(containers, tmp_path):
    containers.compose("up", "--no-start")
    before = picture(containers)
    containers.root = shutil.copytree(containers.root, tmp_path / "elsewhere" / containers.name)
    with pytest.raises(HarnessError, match=r"also called.*Set compose\.project_name"):
        containers.open().up()
    assert picture(containers) == before


def test_interrupts_do_not_cut_the_start_or_the_clean_up_short(containers):
    lab = containers
    lab.add_job("endless", "sleep 600")
    lab.services["api"]["depends_on"] = {"endless": {"condition": "service_completed_successfully"}}
    stack = lab.open()

    def impatient_user():
        eventually(lambda: "running" in {status for _, status in picture(lab).values()})
        os.kill(os.getpid(), signal.SIGINT)
        eventually(lambda: "api" not in lab.containers())
        os.kill(os.getpid(), signal.SIGINT)

    user = threading.Thread(target=impatient_user)
    with pytest.raises(KeyboardInterrupt):
        user.start()
        try:
            stack.up()
        finally:
            user.join()
    user.join()
    assert not lab.leftovers() + journals()


class Gate(socketserver.ThreadingUnixStreamServer):
    """Passes connections to the engine, until it is shut as if the engine had died."""

    daemon_threads = True

    def __init__(self, path, engine):
        super().__init__(path, None)
        self.engine, self.clients = engine, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, client, _):
        self.clients.append(client)
        with socket.socket(socket.AF_UNIX) as engine:
            engine.connect(self.engine)
            threading.Thread(target=self.pump, args=(engine, client), daemon=True).start()
            self.pump(client, engine)

    @staticmethod
    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def shut(self):
        self.shutdown()
        self.server_close()
        for client in self.clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


def test_when_the_engine_goes_away_what_is_still_broken_is_named(containers, tmp_path_factory):
    lab = containers
    lab.compose("up", "--detach")
    before, name = picture(lab), lab.containers()["api"].name
    path = str(tmp_path_factory.mktemp("g") / "s")
    gate = Gate(path, os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://"))
    stack = open_topology(lab.spec(), lab.events.append)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_HOST", f"unix://{path}")
        stack.up()
    stack.disrupt(API, "pause")
    gate.shut()
    for call in (stack.states, lambda: stack.restore(API), lambda: stack.address("api", 8000)):
        with pytest.raises(HarnessError, match="engine does not answer"):
            call()
    with pytest.raises(HarnessError, match=f"may still be paused: docker unpause {name}"):
        stack.down()
    lab.up().down()
    assert picture(lab) == before


def test_a_container_removed_by_someone_else_is_no_finding(containers):
    stack = containers.up()
    containers.containers()["api"].remove(force=True)
    with pytest.raises(HarnessError, match="api was removed"):
        stack.states()
