"""A private copy shares nothing with the user's stack, or with another copy."""

import os

import pytest

from ordeal.compose.topology import Link
from ordeal.compose.topology.docker.engine import Engine
from ordeal.core.errors import ConfigError, HarnessError

from .lab import API, PEER, eventually, get, phases

pytestmark = pytest.mark.slow

ODD_VALUES = {
    "A": "0x5FbDB2315678afecb367f032d93F642f64180aa3",
    "B": "2024-01-01T10:00:00",
    "C": "0000-00-00",
    "D": "=",
    "E": "🙂 no",
}


def files_in(root):
    return {
        path: (path.is_file() and path.read_bytes(), path.stat().st_mtime_ns)
        for path in root.rglob("*")
        if path.name != "compose.yaml"
    }


def test_copies_run_beside_the_users_stack_and_change_nothing(containers, compose_version):
    lab, port, peer_port = containers, containers.free_port(), containers.free_port()
    (lab.root / "files").mkdir()
    (lab.root / "files" / "seed").write_text("theirs")
    (lab.root / "Dockerfile").write_text(f"FROM {lab.image}\nENV BUILD={lab.name}-1\n")
    lab.file["volumes"] = {"data": {"name": f"{lab.name}-fixed"}}
    lab.services["api"] = lab.app(
        volumes=["data:/data/volume", "./files:/data/files"],
        tmpfs=["/data/memory"],
        ports=[f"127.0.0.1:{port}:8000"],
        environment={"DATA": "/data", "PRICE": "$$5", **ODD_VALUES},
        build=".",
        image=f"{lab.name}-app",
    )
    lab.services["peer"] = lab.app(
        container_name=f"{lab.name}-peer", ports=[], environment={"PORT": str(peer_port)}
    )
    lab.compose("up", "--detach", "--build")
    real = "127.0.0.1", port
    boot = eventually(lambda: get(real))
    for place in ("volume", "memory"):
        get(real, "write", name=f"{place}/row", text="precious")
    (lab.root / "Dockerfile").write_text(f"FROM {lab.image}\nENV BUILD={lab.name}-2\n")

    def picture():
        theirs = lab.docker.containers.list(all=True, filters={"name": lab.name})
        image = lab.docker.images.get(f"{lab.name}-app").id
        things = (each.name for each in (*lab.networks(), *lab.volumes()))
        return {c.id: c.attrs["State"] for c in theirs}, image, {*things}, files_in(lab.root)

    before, peer = picture(), f"{lab.name}-peer:{peer_port}"
    pool = lab.pool(2, endpoint=real, links=(Link("edge", peer, peer),))
    with pool.lease() as one, pool.lease() as two:
        assert len({real, one.address(*real), two.address(*real)}) == 3
        assert one.address(*real) == one.address("api", 8000)
        assert one.facts().images == two.facts().images
        assert (one.facts().private, one.facts().lasting) == (True, ())
        wanted = ODD_VALUES | {"PRICE": "$5", "BUILD": f"{lab.name}-2"}
        assert {name: lab.ask(two, "env", name=name) for name in wanted} == wanted
        for name in ("volume/row", "memory/row", "files/seed"):
            lab.ask(one, "write", name=name, text="junk")
            assert lab.ask(two, "read", name=name) == ("theirs" if "seed" in name else None)
        eventually(lambda: "200" in lab.ask(two, "dial", to=peer))
        one.link("edge").inject("error")
        assert "503" in lab.ask(one, "dial", to=peer)
        assert "200" in lab.ask(two, "dial", to=peer)
        one.disrupt(API, "kill")
        assert (one.address(*real), phases(two)["api"]) == (None, "running")
    pool.close()
    assert picture() == before
    assert get(real) == boot
    assert (
        get(real, "read", name="volume/row") == get(real, "read", name="memory/row") == ["precious"]
    )


@pytest.mark.parametrize("engine_sees_our_files", [True, False])
def test_stand_ins_are_shared_as_the_files_were(containers, monkeypatch, engine_sees_our_files):
    lab, app = containers, containers.root / "a, b"
    if not engine_sees_our_files:
        monkeypatch.setattr(Engine, "same_kernel", False)
    for folder in ("node_modules/left", "uploads"):
        (app / folder).mkdir(parents=True)
    for number in range(150):
        (app / "node_modules" / "left" / f"{number}.js").write_text("pad")
    (app / "settings").write_text("first")
    (app / "link").symlink_to("settings")
    data = {"DATA": "/data"}
    lab.services["api"] = lab.app(volumes=["./a, b:/data", "./absent:/data/new"], environment=data)
    shared = ["./a, b/uploads:/data/in:ro", "./a, b/settings:/data/file", ".:/data/all:ro"]
    lab.services["peer"] = lab.app(volumes=shared, environment=data)
    lab.write()
    before = files_in(lab.root)
    stack = lab.up()
    overlays = [each for each in lab.volumes() if (each.attrs["Options"] or {}).get("type")]
    assert overlays, "node_modules is not copied"
    for _ in range(2):
        assert lab.ask(stack, "read", name="link") == "first"
        assert lab.ask(stack, "read", name="node_modules/left/1.js") == "pad"
        assert len(lab.ask(stack, "list", name="node_modules/left")) == 150
        assert lab.ask(stack, "list", name="uploads") == lab.ask(stack, "list", name="new") == []
        for name in ("uploads/photo", "settings", "node_modules/left/1.js", "new/row"):
            lab.ask(stack, "write", name=name, text="changed")
        lab.ask(stack, "remove", name="node_modules/left/2.js")
        stack.disrupt(API, "kill")
        stack.restore(API)
        assert lab.ask(stack, "read", name="node_modules/left/1.js") == "changed"
        for name in ("in/photo", "file", "all/a, b/settings", "all/a, b/node_modules/left/1.js"):
            assert lab.ask(stack, "read", service="peer", name=name) == "changed"
        if before:
            assert files_in(lab.root) == before
            before = None
            (app / "settings").write_text("edited during the run")
            stack.reset()
    stack.down()
    assert not lab.leftovers() + lab.volumes()


def test_a_large_source_tree_is_copied_once(containers):
    lab = containers
    for folder, files in (("src/pages", 400), ("src/node_modules", 150)):
        (lab.root / folder).mkdir(parents=True)
        for number in range(files):
            (lab.root / folder / str(number)).write_text("first")
    lab.services["api"] = lab.app(volumes=["./src:/data"], environment={"DATA": "/data"})
    stack = lab.up()
    assert sum(bool(each.attrs["Options"]) for each in lab.volumes() if "_files_" in each.name) == 2
    assert stack.exec(API, ["mv", "/data/pages", "/data/moved"], 60).code == 0
    assert not (lab.root / "src/moved").exists()
    (lab.root / "src/pages/1").write_text("edited during the run")
    stack.reset()
    assert sorted(lab.ask(stack, "list")) == ["node_modules", "pages"]
    assert [lab.ask(stack, "read", name=n) for n in ("pages/1", "node_modules/1")] == ["first"] * 2


def test_volumes_that_point_at_real_data_are_empty(containers, compose_version):
    lab = containers
    (real := lab.root / "real").mkdir()
    (real / "row").write_text("precious")
    bound = {"type": "none", "o": "bind", "device": str(real)}
    lab.docker.volumes.create(f"{lab.name}-outside", driver_opts=bound)
    lab.file["volumes"] = {
        "outside": {"external": True, "name": f"{lab.name}-outside"},
        "bound": {"driver_opts": bound},
        "read": {"driver_opts": bound},
    }
    mounts = ["outside:/data/a", "bound:/data/b", "read:/data/c:ro"]
    lab.services["api"] = lab.app(volumes=mounts, ports=[], environment={"DATA": "/data"})
    stack = lab.up()
    assert lab.ask(stack, "read", name="c/row") == "precious"
    for name in ("a/row", "b/row"):
        assert lab.ask(stack, "read", name=name) is None
        lab.ask(stack, "write", name=name, text="junk")
    stack.down()
    assert (real / "row").read_text() == "precious"
    assert [volume.name for volume in lab.volumes()] == [f"{lab.name}-outside"]


def test_killed_and_kept_copies_do_not_pile_up_and_living_ones_are_spared(containers):
    lab = containers
    lab.give_disk("api")
    lab.killed_run("api", "pause")
    living = lab.up()
    assert "An earlier run was killed" in lab.notes()
    assert len(lab.volumes()) == 1
    kept = lab.up(keep_running=True)
    kept.disrupt(API, "pause")
    address = kept.address("api", 8000)
    kept.down()
    assert get(address) and f"127.0.0.1:{address[1]}" in lab.notes()
    lab.up().down()
    assert phases(living) == {"api": "running"}
    living.down()
    assert not lab.leftovers() + lab.volumes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"network_mode": "host", "ports": []}, "network_mode: host.*fresh_volumes = false"),
        ({"networks": ["shared"]}, "external network 'shared'.*external: false"),
        ({"network_mode": "container:theirs", "ports": []}, "outside the project"),
        ({"environment": {"API": "http://host.docker.internal:7001"}}, "dial api:8000"),
        ({"provider": {"type": "cloud"}}, "provider"),
    ],
)
def test_what_cannot_be_private_is_refused_first(containers, change, message):
    lab = containers
    lab.file["networks"] = {"shared": {"external": True}}
    lab.services["api"]["ports"] = ["127.0.0.1:7001:8000"]
    lab.services["peer"] = lab.app(**change)
    with pytest.raises(ConfigError, match=message):
        lab.open().up()
    assert not lab.leftovers()


def test_fixed_addresses_allow_one_copy(containers):
    lab, net = containers, f"10.213.{os.getpid() % 250}"
    lab.file["networks"] = {"default": {"ipam": {"config": [{"subnet": f"{net}.0/24"}]}}}
    lab.services["api"]["networks"] = {"default": {"ipv4_address": f"{net}.5"}}
    pool = lab.pool(3)
    with pool.lease() as stack:
        assert "200" in lab.ask(stack, "dial", to=f"{net}.5:8000")
        assert pool.size == 1
        with pytest.raises(HarnessError, match="fixed addresses"):
            lab.open().up()
    with pytest.raises(ConfigError, match="fixed ipv4_address"):
        lab.open(disruptions=("readdress",)).up()


def test_a_service_comes_back_at_another_address(containers):
    lab = containers
    lab.add_job("first", "true")  # It leaves a lower address free.
    lab.services["peer"] = lab.app(depends_on=["first"])
    stack = lab.up(disruptions=("readdress",))
    seen = []
    for _ in range(2):
        [joined] = lab.containers()["peer"].attrs["NetworkSettings"]["Networks"].values()
        seen.append(joined["IPAddress"])
        stack.disrupt(PEER, "readdress")
        assert phases(stack)["peer"] == "exited"
        stack.restore(PEER)
        eventually(lambda: "200" in lab.ask(stack, "dial", to="peer:8000"))
        assert not any("HTTP" in lab.ask(stack, "dial", to=f"{old}:8000") for old in seen)
    stack.down()
    assert not lab.leftovers()


def test_every_kind_of_mount_can_be_filled_but_not_the_container_itself(containers):
    lab = containers
    lab.services["api"] = lab.app(volumes=["/data/a", "./b:/data/b"], environment={"DATA": "/data"})
    lab.services["peer"] = lab.app(environment={"DATA": "/"})
    stack = lab.up(disruptions=("disk_full",))
    stack.disrupt(API, "disk_full")
    assert [lab.ask(stack, "grow", name=name) for name in ("a/x", "b/x")] == ["ENOSPC"] * 2
    stack.restore(API)
    stack.disrupt(PEER, "disk_full")
    assert lab.ask(stack, "grow", service="peer", name="tmp/x") == "ENOSPC"
    stack.restore(PEER)
    lab.ask(stack, "write", service="peer", name="rows", text="1")
    with pytest.raises(HarnessError, match="keeps files at '/rows'"):
        stack.disrupt(PEER, "disk_full")
    stack.down()
    assert not lab.leftovers() + lab.volumes()
