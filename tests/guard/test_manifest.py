import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from ordeal import ConfigError, verify
from ordeal.guard.manifest import (
    MAX_MANIFEST_BYTES,
    MAX_RECORDS,
    parse_manifest,
    read_manifest,
    write_manifest,
)

from .support import MANIFEST

STORED = Path(__file__).parents[1] / "fixtures" / "formats" / "regressions-v1"
TEXT = (STORED / MANIFEST).read_text(encoding="utf-8")
RECORDS = parse_manifest(TEXT.encode(), "the fixture")
FIRST = json.loads(TEXT)["records"][0]


def manifest_of(*records):
    return json.dumps({"schema": "ordeal.regressions/v1", "records": records})


def test_the_first_format_still_opens_and_its_hashes_still_match(tmp_path):
    workspace = shutil.copytree(STORED, tmp_path / "copy")
    plan = verify(workspace=workspace, dry_run=True)
    assert [guard.id for guard in plan.guards] == list(RECORDS)
    [witness] = (record for record in RECORDS.values() if record.kind == "diff")
    (workspace / "pricing.py").write_text("def total(quantity):\n    return quantity * 9\n")
    assert verify(witness.id, workspace=workspace).status == "passed"
    write_manifest(workspace, reversed(RECORDS.values()))
    assert (workspace / MANIFEST).read_text(encoding="utf-8") == TEXT


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n"),
        json.dumps(json.loads(TEXT), sort_keys=True, separators=(",", ":")),
        json.dumps(json.loads(TEXT), indent="\t") + "\n\n",
        manifest_of(*reversed(json.loads(TEXT)["records"]), FIRST),  # Both sides of a merge had it.
    ],
    ids=["bom", "crlf", "minified", "tabs", "repeated record"],
)
def test_it_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "tests").mkdir()
    (tmp_path / MANIFEST).write_bytes(saved.encode())
    assert list(read_manifest(tmp_path).items()) == list(RECORDS.items())


MISTAKES = {
    "merge conflict": TEXT.replace("    {", "<<<<<<< HEAD\n    {", 1),
    "'id' stands twice": TEXT.replace('"kind"', '"id": "fnd_compose_b", "kind"', 1),
    "two different records": manifest_of(FIRST, FIRST | {"sha256": "0"}),
    "not valid JSON.*line 2": TEXT[:20],
    r"records\[0\].sha265 is not a known key. Did you mean 'sha256'": TEXT.replace("256", "265"),
    r"records\[0\].attempted is '3'": manifest_of(FIRST | {"attempted": "3"}),
    r"records\[0\].clean_attempts is 0": manifest_of(FIRST | {"clean_attempts": 0}),
    r"records\[0\].clean_attempts is 2.9": manifest_of(FIRST | {"clean_attempts": 2.9}),
    r"records\[0\].reproduced is 9": manifest_of(FIRST | {"reproduced": 9}),
    r"records\[0\].id is '../x'": manifest_of(FIRST | {"id": "../x"}),
    r"records\[0\].kind is 'Compose'": manifest_of(FIRST | {"kind": "Compose"}),
    r"records\[0\] is None": manifest_of(None),
    "not valid Unicode": manifest_of(FIRST | {"promise": "\ud800"}),
    "ordeal.regressions/v10, is newer": TEXT.replace("/v1", "/v10"),
    "not a manifest": "[]",
    "nested": "[" * 100_000,
    "nested more than": "[" * 20 + "]" * 20,
    "more records than the limit": manifest_of(*[FIRST] * (MAX_RECORDS + 1)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_with_its_place(message):
    with pytest.raises(ConfigError, match=f"^some.json: .*{message}"):
        parse_manifest(MISTAKES[message].encode(), "some.json")


def test_a_huge_file_is_refused_unread(tmp_path):
    (tmp_path / "tests").mkdir()
    with open(tmp_path / MANIFEST, "wb") as file:
        file.truncate(MAX_MANIFEST_BYTES + 1)
    with pytest.raises(ConfigError, match="limit of 32 MiB"):
        read_manifest(tmp_path)


def test_we_never_write_what_we_would_refuse_to_read(tmp_path):
    record = next(iter(RECORDS.values()))
    with pytest.raises(ConfigError, match="is full"):
        write_manifest(tmp_path, [replace(record, promise="x" * MAX_MANIFEST_BYTES)])
    assert not (tmp_path / MANIFEST).exists()


def test_any_text_survives_the_round_trip(tmp_path):
    dice, record = random.Random(1), next(iter(RECORDS.values()))
    records = [
        replace(
            record,
            id=f"fnd_compose_{number:03}",
            promise="".join(dice.choices('a"\\\n\r\0é\u2028\ufeff😀<{', k=12)),
        )
        for number in range(200)
    ]
    write_manifest(tmp_path, dice.sample(records, len(records)))
    assert list(read_manifest(tmp_path).values()) == records
