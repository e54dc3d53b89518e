import socket

from examples.local_service import MSDGR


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
