"""`msdgr serve`."""

import os
from pathlib import Path
from typing import Annotated

from msdgr.packs.runtime import Device
from msdgr_service.cli.options import flag
from msdgr_service.settings import Settings


def serve(
    host: Annotated[str, flag("host", "The address that both ports listen on.")] = Settings.host,
    port: Annotated[int, flag("port", "For REST; 0 takes a free one.", min=0, max=65535)] = Settings.port,
    grpc_port: Annotated[
        int, flag("grpc-port", "For gRPC; 0 takes a free one.", min=0, max=65535)
    ] = Settings.grpc_port,
    data_dir: Annotated[Path, flag("data-dir", "For the database and the master key.")] = Path("msdgr-data"),
    device: Annotated[Device, flag("device", "auto uses a GPU where there is one.")] = Settings.device,
    workers: Annotated[int, flag("workers", "Calls worked on at once.", min=1)] = os.cpu_count() or 1,
    face_pack: Annotated[
        str, flag("face-pack", "For new galleries: an embedded pack or a folder.")
    ] = Settings.face_pack,
    iris_pack: Annotated[
        str, flag("iris-pack", "For new galleries: an embedded pack or a folder.")
    ] = Settings.iris_pack,
) -> None:
    """Serve REST and gRPC.

    Secrets come only from the environment: MSDGR_API_KEY, MSDGR_MASTER_KEY and MSDGR_DATABASE_URL.
    """
    from msdgr_service import server

    secrets = {
        name: os.environ.get(f"MSDGR_{name.upper()}") for name in ("database_url", "api_key", "master_key")
    }
    server.serve(Settings(data_dir, host, port, grpc_port, device, workers, face_pack, iris_pack, **secrets))
