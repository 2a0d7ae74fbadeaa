"""How saving, loading and running guards grow with the manifest, on the demo's shop.

There is no peer here, since it has no process topology: zoo.py compares one guard on Docker.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ordeal import Trace, promote
from ordeal.demo import run_demo


def seconds(folder, *words, expect=0):
    began = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", *words], cwd=folder, capture_output=True)
    assert done.returncode == expect, (done.stdout + done.stderr).decode()
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="not used")
    parser.add_argument("--sizes", type=int, nargs="+", default=[20, 200])
    sizes = parser.parse_args().sizes

    print("Seconds. Each guard has one attempt, so that the stack's share stays small.\n")
    print("| Guards | Save the last | Load and check all | `verify --ci` | `pytest --ordeal` |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        demo = run_demo(Path(scratch, "shop"))
        shop, stored = demo.folder, json.loads(demo.finding.path.read_bytes())
        stored["config"]["replay_attempts"] = 1
        demo.finding.path.unlink()
        demo.finding.manifest.write_text("")
        saved = 0
        for size in sorted(set(sizes)):
            for number in range(saved, size):
                text = json.dumps(stored).replace("read_order", f"read_{number}")
                trace = Trace.from_bytes(text.encode(), workspace=shop)
                began = time.perf_counter()
                promote(trace)
                saving = time.perf_counter() - began
            saved = size
            times = (
                saving,
                seconds(shop, "ordeal", "verify", expect=2),
                seconds(shop, "ordeal", "verify", "--ci"),
                seconds(shop, "pytest", "--ordeal"),
            )
            print(f"| {size} |", *(f"{figure:.2f} |" for figure in times), flush=True)


if __name__ == "__main__":
    main()
