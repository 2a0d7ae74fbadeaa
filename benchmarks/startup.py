"""How long the command line takes to answer, against the peer and against a bare interpreter."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 21


def medians(commands, folder):
    """Time the commands in turns, so that a busy spell slows them all alike. In milliseconds."""
    samples = [[] for _ in commands]
    for _ in range(ROUNDS + 1):
        for command, times in zip(commands, samples, strict=True):
            start = time.perf_counter()
            subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
            times.append(time.perf_counter() - start)
    return [statistics.median(times[1:]) * 1000 for times in samples]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="the Python of the peer's environment")
    pythons = Path(parser.parse_args().peer).absolute(), Path(sys.executable)
    print("| Work | Peer | Ours | Ratio | Floor (`python -c pass`) |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:  # In the checkout, the peer would import us.
        for words in ("--help", "explore --help"):
            commands = [[python.with_name("ordeal"), *words.split()] for python in pythons]
            peer, ours, floor = medians([*commands, [sys.executable, "-c", "pass"]], folder)
            cells = f"{peer:.0f} ms | {ours:.0f} ms | {peer / ours:.1f}x | {floor:.0f} ms"
            print(f"| `ordeal {words}` | {cells} |")


if __name__ == "__main__":
    main()
