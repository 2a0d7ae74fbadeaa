import json

import pytest

from ordeal import ComposeConfig, ConfigError, verify
from ordeal.demo import run_demo
from ordeal.demo.folder import BUG, FIX, write_shop

from .support import snapshot


@pytest.mark.slow
def test_the_story_comes_out_as_told_and_stays_in_its_folder(tmp_path, cli):
    (tmp_path / ".git").mkdir()
    done = cli("demo", "my shop", "--html", "demo.html", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    told = ["1. Find", "reproduced 3", "2. Save", "is red", "4. Fix", "clean 3", "6. Race"]
    told += ["A sent redeem", "B sent redeem", "A was released", "7. Fix", "cd 'my shop'"]
    places = [done.stdout.index(part) for part in told]
    assert places == sorted(places)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".git", "demo.html", "my shop"]

    app = tmp_path / "my shop" / "app.py"
    app.write_text(app.read_text().replace(FIX, BUG, 1))
    assert verify(workspace=app.parent).guards[0].outcome == "reproduced"


def test_it_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = write_shop(None), write_shop(None)
    assert (first.name, second.name) == ("ordeal-demo", "ordeal-demo-2")
    assert ComposeConfig.load(first / "ordeal.toml").processes
    assert BUG in (first / "app.py").read_text()
    before = snapshot(tmp_path)
    for taken in (first, first / "app.py", "."):
        with pytest.raises(ConfigError, match="overwrites nothing"):
            run_demo(taken)
    assert snapshot(tmp_path) == before


@pytest.mark.slow
def test_on_docker(tmp_path, cli, python_image, free_port):
    done = cli("demo", f"shop-{free_port()}", "--docker", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["red"]["replay"] == {"attempted": 3, "reproduced": 3, "clean": 0}
    assert report["green"]["replay"] == {"attempted": 3, "reproduced": 0, "clean": 3}
    assert report["explore"]["finding"]["id"] == report["green"]["guards"][0]["id"]
