import os
import stat
import subprocess
import sys

import pytest

from thalweg._atomic import replacing

KILLED_WRITER = """
import os, sys
from thalweg._atomic import replacing
with replacing(sys.argv[1]) as scratch:
    scratch.write_text("half")
    os._exit(9)
"""


def write(path, text):
    with replacing(path) as scratch:
        scratch.write_text(text)


@pytest.mark.parametrize("name", ["m.thalweg", "[a]*" + "😀" * 60], ids=["plain", "long"])
def test_killed_writers_leave_the_earlier_file_and_at_most_one_scratch(tmp_path, name):
    write(tmp_path / name, "earlier")
    for _ in range(3):
        subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path / name])
    assert ((tmp_path / name).read_text(), len(list(tmp_path.iterdir()))) == ("earlier", 2)
    write(tmp_path / name, "later")
    assert list(tmp_path.iterdir()) == [tmp_path / name]


def test_a_writer_that_still_runs_keeps_its_scratch(tmp_path):
    with replacing(tmp_path / "m") as scratch:
        scratch.write_text("slow")
        write(tmp_path / "m", "quick")
    assert (tmp_path / "m").read_text() == "slow"


def test_a_link_is_written_through_and_permissions_stay(tmp_path):
    write(tmp_path / "real", "earlier")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link", "later")
    assert (tmp_path / "link").is_symlink()
    assert ((tmp_path / "real").read_text(), stat.S_IMODE((tmp_path / "real").stat().st_mode)) == (
        "later",
        0o640,
    )


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not an ordinary file"):
        write(tmp_path / "pipe", "text")


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write(tmp_path / "absent" / "m", "text")
    assert caught.value.filename == str(tmp_path / "absent" / "m")
