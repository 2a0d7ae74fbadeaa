import os
import subprocess
import sys
import time


def test_a_killed_run_leaves_no_green_report(tmp_path):
    os.mkfifo(tmp_path / "ordeal.toml")  # Reading it never ends.
    (report := tmp_path / "r.xml").write_text("green")
    command = [sys.executable, "-m", "ordeal", "explore", "--junit", "r.xml"]
    with subprocess.Popen(command, cwd=tmp_path) as run:
        while run.poll() is None and report.read_text() == "green":
            time.sleep(0.02)
        run.kill()
    assert "The run did not finish" in report.read_text()
