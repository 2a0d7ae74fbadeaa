"""What `kinto migrate && kinto start` does. The image has no scripts of pip's."""

import signal
import sys

from kinto.__main__ import main

signal.signal(signal.SIGTERM, lambda *_: sys.exit())
sys.exit(main(["migrate"]) or main(["start"]))
