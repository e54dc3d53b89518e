"""Runs `msdgr train`."""

import socket
from unittest import mock

import pytest

from examples.local_service import MSDGR
from msdgr_service.cli.main import main


def command(what, data, *flags, **minutes):
    stages = [f"--minutes={stage.replace('_', '-')}={time}" for stage, time in minutes.items()]
    folders = [data, "--out", data / "pack", "--work", data / "work"]
    return list(map(str, [MSDGR, "train", what, *folders, *flags, *stages]))


def train(what, data, *flags, **minutes):
    """Return 0, or the command's complaint. It runs in this process, since importing torch takes long."""
    with mock.patch("sys.argv", command(what, data, *flags, **minutes)), pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code


def torchrun():
    """Two processes, which meet on a free loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return [
        MSDGR.parent / "torchrun",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
        "--no-python",
    ]
