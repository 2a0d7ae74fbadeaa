"""A program that outlives a killed run just long enough to end its services.

It reads lines of `+GROUP` and `-GROUP`. Its input ends when the run does, however that happens,
and `0` ends it too. Its argument is the run's folder. It imports nothing of ours, so that it
starts in a few milliseconds.
"""

import os
import signal
import sys


def main() -> None:
    groups = set()
    for line in sys.stdin:
        if not (group := int(line)):
            break
        if group > 0:
            groups.add(group)
        else:
            groups.discard(-group)
    for group in groups:
        try:
            os.killpg(group, signal.SIGKILL)
        except OSError:
            continue
    if groups:
        import shutil

        shutil.rmtree(sys.argv[1], ignore_errors=True)


if __name__ == "__main__":
    main()
