"""Coverage-guided fuzzing of the manifest, and of the guards that it leads to. Needs `atheris`.

Run: python tests/guard/fuzz.py -max_total_time=60
Anything but an OrdealError is a bug. No guard is run, and nothing is written.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ordeal"]):
    from ordeal import OrdealError
    from ordeal.guard.loading import load_guards
    from ordeal.guard.manifest import parse_manifest

WORKSPACE = Path(__file__).resolve().parents[1] / "fixtures/formats/regressions-v1"
TEXT = (WORKSPACE / "tests/ordeal-regressions.json").read_text(encoding="utf-8")
ODD = [None, True, 0, -1, 1000, 2**70, 1.5, float("nan"), "", ".", "diff", "a/" * 3000, [], {"": 1}]


def one(raw):
    data = atheris.FuzzedDataProvider(raw)
    if data.ConsumeBool():
        start = data.ConsumeIntInRange(0, len(TEXT))
        end = start + data.ConsumeIntInRange(0, 40)
        text = TEXT[:start] + data.ConsumeUnicode(60) + TEXT[end:]
    else:
        document = json.loads(TEXT)
        table = data.PickValueInList([document, *document["records"]])
        key = data.PickValueInList(list(table))
        table[key] = data.PickValueInList(ODD) if data.ConsumeBool() else data.ConsumeUnicode(40)
        text = json.dumps(document)
    with suppress(OrdealError):
        for guard in load_guards(list(parse_manifest(text, "").values()), WORKSPACE, to_run=False):
            list(guard.plan())


if __name__ == "__main__":
    atheris.Setup(sys.argv, one)
    atheris.Fuzz()
