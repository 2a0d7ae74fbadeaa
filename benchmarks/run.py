"""Runs each benchmark in turn, side by side with the peer, and prints their tables."""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
PYTHON_VERSION = "import sys; print(sys.version)"


def main():
    # A module that the benchmarks merely share starts with an underscore.
    known = sorted(path.stem for path in FOLDER.glob("[!_]*.py") if path.name != "run.py")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="the Python of the peer's environment")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    args = parser.parse_args()
    if unknown := sorted(set(args.names) - set(known)):
        parser.error(f"no benchmark is named {unknown[0]}")
    peer = os.path.abspath(args.peer)  # Resolving the link would leave its environment.
    if subprocess.check_output([peer, "-c", PYTHON_VERSION], text=True).strip() != sys.version:
        parser.error("the peer runs on another Python, so the ratios would mean nothing")

    print(f"Python {platform.python_version()}, {platform.platform()}, {os.cpu_count()} cores")
    failed = []
    for name in args.names or known:
        print(f"\n## {name}\n", flush=True)
        command = [sys.executable, FOLDER / f"{name}.py", "--peer", peer]
        if subprocess.run(command, cwd=FOLDER.parent).returncode:
            failed.append(name)
    return f"These did not finish: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
