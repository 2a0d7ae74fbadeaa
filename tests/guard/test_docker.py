import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ordeal import ComposeConfig, Trace, explore, promote, verify

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[1]
COMPOSE = """\
services:
  api:
    build: .
    image: {name}
    ports: ["127.0.0.1::8000"]
"""
DOCKERFILE = """\
FROM {image}
COPY app.py /app.py
ENV VARIANT={variant}
CMD ["python3", "-u", "/app.py"]
LABEL project={name}
"""


def docker(*words):
    return subprocess.run(["docker", *words], capture_output=True, text=True).stdout.split()


def copy_of(finding, name, setting):
    text = finding.path.read_text().replace("read_order", name)
    text = text.replace('"startup_timeout": 30.0', setting)
    return Trace.from_bytes(text.encode(), workspace=finding.workspace)


def test_the_acceptance_example(tmp_path, python_image):
    output = tmp_path / "new" / "loop.json"
    script = TESTS / "verify_compose_evidence_loop.py"
    done = subprocess.run([sys.executable, script, "--output", output], capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    evidence = json.loads(output.read_text())
    red, green = evidence["buggy_guard"], evidence["fixed_guard"]
    assert (red["exit_code"], red["attempted"], red["reproduced"]) == (1, 3, 3)
    assert (green["exit_code"], green["attempted"], green["clean"]) == (0, 3, 3)
    assert [row["status"] for row in evidence["coverage"]["rows"]] == ["PASS"] * 9
    assert [mutant["outcome"] for mutant in evidence["mutations"]["mutants"]] == ["killed"] * 4


def test_the_rebuilt_image_is_what_is_judged(tmp_path, python_image, compose_version):
    name = f"guard-{os.urandom(4).hex()}"
    folder = shutil.copytree(TESTS / "fixtures" / "compose_e2e", tmp_path / name)
    (folder / "compose.yaml").write_text(COMPOSE.format(name=name))
    label = f"label=com.docker.compose.project={name}"

    def make(variant):
        text = DOCKERFILE.format(image=python_image, variant=variant, name=name)
        (folder / "Dockerfile").write_text(text)

    def compose(*words):
        command = [*shlex.split(os.environ["ORDEAL_COMPOSE"]), "-f", "compose.yaml", *words]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)

    try:
        make("buggy")
        config = ComposeConfig.load(folder / "ordeal.toml")
        config = config.replace(replay_attempts=1, heal_seconds=0)
        first = promote(explore(config))
        # A second guard, whose stack differs, so that only the build can be shared.
        promote(copy_of(first, "read_again", '"startup_timeout": 31.0'))

        make("fixed")
        events = []
        result = verify(workspace=folder, on_event=events.append)
        assert [guard.outcome for guard in result.guards] == ["clean", "clean"], result.summary()
        assert sum("building" in event.message for event in events) == 1
        assert docker("ps", "-aq", "--filter", label) == []

        # The user's own stack has the fix, but the code no longer does.
        compose("up", "-d")
        theirs = docker("ps", "-q", "--filter", label)
        make("buggy")
        result = verify(result.guards[0].id, workspace=folder)
        assert result.guards[0].outcome == "reproduced"
        # On their own containers, a verdict would not be about this code.
        consent = '"startup_timeout": 30.0, "fresh_volumes": false'
        result = verify(promote(copy_of(first, "read_there", consent)).id, workspace=folder)
        assert result.exit_code == 2 and "out of date" in result.summary()
        assert docker("ps", "-q", "--filter", label) == theirs
    finally:
        compose("down", "-t", "0")
        docker("rmi", "-f", *docker("images", "-q", "--filter", f"label=project={name}"))
