"""What `msdgr export` leaves on the disk, and on the terminal."""

import signal
import stat
import subprocess
import sys
import warnings

import pytest

from msdgr_service.common.files import private_file

KILLED_WHILE_WRITING = """
import os, pathlib, signal, sys
from msdgr_service.common.files import private_file
with private_file(pathlib.Path(sys.argv[1])) as file:
    file.write(bytes(100_000))
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
def test_a_killed_writer_leaves_no_file(tmp_path):
    status = subprocess.call([sys.executable, "-c", KILLED_WHILE_WRITING, tmp_path / "export"])
    assert (status, list(tmp_path.iterdir())) == (-signal.SIGKILL, [])


@pytest.mark.parametrize("linux", [True, False])
def test_a_file_appears_whole_and_private_or_not_at_all(tmp_path, monkeypatch, linux):
    if not linux:
        monkeypatch.delattr("os.O_TMPFILE", raising=False)
    with pytest.raises(KeyboardInterrupt), private_file(tmp_path / "stopped"):
        raise KeyboardInterrupt
    with private_file(path := tmp_path / "export") as file:
        file.write(b"all of it")
        assert not path.exists()
    assert list(tmp_path.iterdir()) == [path]
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"all of it", 0o600)


def test_cameras_are_exported_without_a_warning(site, exported, database_url):
    client = site(database_url=database_url)
    client.holder("match").call("SendHeartbeat", camera="lobby")
    client.service.last_seen.save()
    with warnings.catch_warnings(record=True, action="always") as caught:
        exported(client)
    assert caught == []
