"""A program that outlives a killed run just long enough to end its services.

It reads lines of `+GROUP` and `-GROUP`. Its input ends when the run does, however that happens.
It imports nothing of ours, so that it starts in a few milliseconds.
"""

import os
import signal
import sys


def main() -> None:
    groups = set()
    for line in sys.stdin:
        group = int(line)
        if group > 0:
            groups.add(group)
        else:
            groups.discard(-group)
    for group in groups:
        try:
            os.killpg(group, signal.SIGKILL)
        except OSError:
            continue


if __name__ == "__main__":
    main()
