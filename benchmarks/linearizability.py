"""The CPU time of `linearizable()`, on simulated histories and on recorded ones."""

import argparse
import os
import random
import statistics
import sys
import time
from pathlib import Path

from msgspec.structs import replace

from ordeal.compose.check.linearizability import Op, linearizable

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.linearizability.reference import recorded, simulate

# The model, operations, clients, distinct values (None: all differ) and the share unanswered.
SIMULATED = [
    ("register", 10_000, 5, 5, 0.0),
    ("register", 100_000, 5, 5, 0.0),
    ("register", 100_000, 5, None, 0.01),
    ("register", 2000, 50, None, 0.05),
    ("strings", 2000, 20, None, 0.05),
    ("counter", 20_000, 5, None, 0.01),
    ("set", 2000, 5, 8, 0.01),
]
IMPOSSIBLE = {"register": -1, "strings": "?", "counter": -1, "set": [-1]}


def timed(ops: list[Op], model: str) -> str:
    began = time.process_time()
    status = linearizable(ops, model).status
    return f"{status}, {time.process_time() - began:.2f} s"


def report_recorded(folder: Path) -> None:
    print("| Recorded | Histories | Right | CPU time, median of 5 |\n|---|---:|---:|---:|")
    for file in sorted(folder.glob("*.jsonl")):
        histories, times = list(recorded(file)), []
        for _ in range(5):
            began = time.process_time()
            right = sum(
                linearizable(ops, model).status == ("passed" if verdict else "failed")
                for model, verdict, ops in histories
            )
            times.append(time.process_time() - began)
        print(f"| {file.name} | {len(histories)} | {right} | {statistics.median(times):.3f} s |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="not used: the peer has no such checker")
    parser.add_argument(
        "--histories",
        type=Path,
        default=os.environ.get("ORDEAL_TEST_HISTORIES"),
        help="a folder of .jsonl files, with a model, a verdict and ops on each line",
    )
    if folder := parser.parse_args().histories:
        report_recorded(folder)
    print("| Model | Operations | Clients | Unanswered | As made | With a late read spoilt |")
    print("|---|---:|---:|---:|---|---|")
    for model, size, clients, values, lost in SIMULATED:
        ops = simulate(random.Random(1), model, size, clients=clients, values=values, lost=lost)
        late = [op for op in ops if op.f == "read" and op.end][-5]
        spoilt = [replace(op, result=IMPOSSIBLE[model]) if op is late else op for op in ops]
        both = f"{timed(ops, model)} | {timed(spoilt, model)}"
        print(f"| {model} | {size:,} | {clients} | {lost:.0%} | {both} |", flush=True)


if __name__ == "__main__":
    main()
