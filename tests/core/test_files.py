import os
import subprocess
import sys
import tempfile

import pytest

from ordeal import ConfigError, HarnessError
from ordeal.core.files import (
    MANIFEST,
    read_bytes,
    read_text,
    state_dir,
    workspace_root,
    write_atomic,
)


def test_a_read_stops_at_its_limit(tmp_path):
    file = write_atomic(tmp_path / "f", b"12345")
    assert read_bytes(file, limit=5) == b"12345"
    for path in (file, "/dev/zero"):
        with pytest.raises(ConfigError, match="larger than the limit"):
            read_bytes(path, limit=4)


@pytest.mark.parametrize("name", ["absent", ".", "nul\0byte"])
def test_an_unreadable_file_is_named(tmp_path, name):
    with pytest.raises(ConfigError, match=tmp_path.name):
        read_bytes(tmp_path / name, limit=10**6)


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_text_is_utf8_with_or_without_a_mark(tmp_path, mark):
    assert read_text(write_atomic(tmp_path / "f", mark + "é".encode()), limit=99) == "é"
    with pytest.raises(ConfigError, match="line 3 is not UTF-8"):
        read_text(write_atomic(tmp_path / "f", mark + b"a\nb\n\xe9"), limit=99)


def test_a_write_makes_its_folders_and_leaves_no_draft(tmp_path):
    file = tmp_path / "new" / ("n" * 250)
    for text in ("one", "two"):
        assert write_atomic(file, text).read_text() == text
    assert list(file.parent.iterdir()) == [file]


def test_a_write_that_runs_out_of_room_keeps_the_old_content(tmp_path):
    file = write_atomic(tmp_path / "f", "old")
    script = """
import resource
from ordeal.core.files import write_atomic
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
write_atomic("f", "x" * 1000)
"""
    done = subprocess.run(
        [sys.executable, "-Bc", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "HarnessError: f: cannot be written" in done.stderr
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "old"


def test_a_write_keeps_a_link_and_a_private_mode(tmp_path):
    real, link = write_atomic(tmp_path / "real", "old"), tmp_path / "link"
    real.chmod(0o600)
    link.symlink_to(real)
    write_atomic(link, "new")
    assert link.is_symlink() and real.read_text() == "new"
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomic(tmp_path / "pipe", "through")
        assert reader.read() == b"through"


@pytest.mark.parametrize("path", ["", ".", "file/below"])
def test_an_impossible_write_is_a_harness_error(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(HarnessError, match="cannot be written"):
        write_atomic(path, "x")


@pytest.mark.parametrize("marker", [".git", MANIFEST])
def test_the_workspace_is_the_nearest_marked_folder(tmp_path, marker):
    (tmp_path / ".git").mkdir()
    write_atomic(tmp_path / "inner" / marker, "")
    assert workspace_root(tmp_path / "inner/a/b") == tmp_path / "inner"
    assert workspace_root(tmp_path / "other") == tmp_path


def test_state_moves_to_a_private_temporary_folder_if_home_is_unwritable(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(write_atomic(tmp_path / "file", "")))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder = state_dir("locks")
    assert folder.parent.parent == tmp_path
    assert folder.stat().st_mode & 0o777 == 0o700
