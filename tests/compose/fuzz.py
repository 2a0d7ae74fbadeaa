"""Coverage-guided fuzzing of templates, paths, the config and the trace. Needs `atheris`.

Run: python tests/compose/fuzz.py -max_total_time=60
Anything but an OrdealError is a bug.
"""

import json
import sys
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ordeal"]):
    from ordeal import ComposeConfig, OrdealError, Trace
    from ordeal.compose import selectors, templates
    from ordeal.compose.history.portable import make_portable
    from ordeal.core.secrets import Scrubber
    from ordeal.report.text import render_text

STORED = (Path(__file__).parents[1] / "fixtures/formats/compose-trace-v1.json").read_bytes()
ODD = [None, True, 0, -1, 1, 4, 2**70, 1.5, 1e308, "", [], {}, [[]], {"": 1}, "kill", "${", "{x}"]


def value(data):
    return deepcopy(data.PickValueInList(ODD)) if data.ConsumeBool() else data.ConsumeUnicode(24)


def change(data, document):
    """Replace, add or remove one value anywhere in a JSON document."""
    while True:
        keys = list(document) if isinstance(document, dict) else list(range(len(document)))
        key = data.PickValueInList(keys)
        if (
            document[key]
            and isinstance(document[key], dict | list)
            and data.ConsumeIntInRange(0, 7)
        ):
            document = document[key]
        elif isinstance(document, dict) and data.ConsumeIntInRange(0, 2) == 0:
            fields = (*ComposeConfig.__struct_fields__, "headers", "requires", "check", "window")
            document[data.PickValueInList(list(fields))] = value(data)
            return
        elif data.ConsumeIntInRange(0, 5):
            document[key] = value(data)
            return
        else:
            del document[key]
            return


def one(raw):
    data = atheris.FuzzedDataProvider(raw)
    with suppress(OrdealError):
        match data.ConsumeIntInRange(0, 4):
            case 0:
                templates.fill(data.ConsumeUnicode(80), lambda part: part.text)
            case 1:
                selectors.pick({"a": [1]}, selectors.split("json" + data.ConsumeUnicode(40))[1:])
            case 2:
                scrubber = Scrubber()
                scrubber.add_header(data.ConsumeUnicode(20))
                scrubber.scrub_output(data.ConsumeUnicode(80))
            case 3:
                place = data.ConsumeIntInRange(0, len(STORED))
                Trace.from_bytes(STORED[:place] + data.ConsumeBytes(8) + STORED[place + 2 :])
            case 4:
                document = json.loads(STORED)
                for _ in range(data.ConsumeIntInRange(1, 3)):
                    change(data, document)
                trace = Trace.from_bytes(json.dumps(document).encode())
                assert Trace.from_bytes(trace.to_bytes()).digest() == trace.digest()
                render_text(trace.document())
                make_portable(trace.config)


if __name__ == "__main__":
    atheris.Setup(sys.argv, one)
    atheris.Fuzz()
