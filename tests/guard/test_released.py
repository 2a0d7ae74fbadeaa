"""Guards that release 0.1.0 saved keep their names and hashes, and judge as they did then."""

import json
import shutil
from pathlib import Path

import pytest

from ordeal import Trace, load_report, verify

STORED = Path(__file__).parents[1] / "fixtures" / "formats" / "guards-v1"
RECORDS = json.loads((STORED / "tests" / "ordeal-regressions.json").read_text())["records"]
# The id of each, and the signature that 0.1.0 computed for it.
GUARDS = json.loads((STORED / "signatures.json").read_text())
CASES = [
    pytest.param(guard["id"], guard["signature"], id=name, marks=marks)
    for name, guard in GUARDS.items()
    for marks in [[pytest.mark.docker] if name.startswith("docker") else []]
]


@pytest.mark.parametrize("name", GUARDS)
def test_it_keeps_its_digest_its_signature_and_its_id(name):
    [record] = (record for record in RECORDS if record["id"] == GUARDS[name]["id"])
    trace = Trace.load(STORED / record["path"])
    assert trace.digest() == record["sha256"]
    assert trace.failure.signature == GUARDS[name]["signature"]
    assert trace.finding_id == record["id"]
    assert load_report(STORED / record["path"]).status == "failed"


@pytest.mark.slow
@pytest.mark.parametrize(("id", "signature"), CASES)
def test_it_is_red_on_the_bug_and_green_on_the_fix(id, signature, tmp_path, monkeypatch, request):
    if request.node.get_closest_marker("docker"):
        monkeypatch.setenv("ZOO_IMAGE", request.getfixturevalue("python_image"))
    workspace = shutil.copytree(STORED, tmp_path / "copy")
    monkeypatch.setenv("LEDGER_TOKEN", "another-token")
    monkeypatch.setenv("VARIANT", "buggy")
    [red] = verify(id, workspace=workspace).guards
    assert red.outcome == "reproduced", red.summary()
    assert red.failure.signature == signature
    monkeypatch.setenv("VARIANT", "fixed")
    verify(id, workspace=workspace).check()
