"""`msdgr serve`."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from msdgr_service.cli.options import DataDir, WhichDevice, flag
from msdgr_service.logs import JsonFormatter
from msdgr_service.settings import IndexKind, Settings, secrets_in_environment


def serve(
    host: Annotated[str, flag("host", "The address that both ports listen on.")] = Settings.host,
    port: Annotated[int, flag("port", "For REST; 0 takes a free one.", min=0, max=65535)] = Settings.port,
    grpc_port: Annotated[
        int, flag("grpc-port", "For gRPC; 0 takes a free one.", min=0, max=65535)
    ] = Settings.grpc_port,
    data_dir: DataDir = Settings.data_dir,
    device: WhichDevice = Settings.device,
    workers: Annotated[int, flag("workers", "Calls worked on at once.", min=1)] = os.cpu_count() or 1,
    queue: Annotated[int, flag("queue", "Calls that may wait for a worker.", min=0)] = Settings.queue,
    streams: Annotated[int, flag("streams", "Camera streams that may be open.", min=0)] = Settings.streams,
    face_pack: Annotated[
        str, flag("face-pack", "For new galleries: an embedded pack or a folder.")
    ] = Settings.face_pack,
    iris_pack: Annotated[
        str, flag("iris-pack", "For new galleries: an embedded pack or a folder.")
    ] = Settings.iris_pack,
    extra_pack: Annotated[list[str] | None, flag("extra-pack", "Another pack's folder. May repeat.")] = None,
    index: Annotated[IndexKind, flag("index", "Where the shortlist's vectors are.")] = Settings.index,
    tls_cert: Annotated[Path | None, flag("tls-cert", "A PEM chain, for both ports.")] = None,
    tls_key: Annotated[Path | None, flag("tls-key", "Its PEM key.")] = None,
    tls_client_ca: Annotated[
        Path | None, flag("tls-client-ca", "Clients must show a certificate from this CA.")
    ] = None,
    lockout_after: Annotated[
        int, flag("lockout-after", "Misses in a row that lock a subject; 0 is never.", min=0)
    ] = Settings.lockout_after,
    lockout_minutes: Annotated[
        float, flag("lockout-minutes", "How long a lock lasts.", min=0.01, max=10**6)
    ] = Settings.lockout_minutes,
    audit_days: Annotated[
        float, flag("audit-days", "How long audit entries are kept.", min=0, max=36500)
    ] = Settings.audit_days,
    time_zone: Annotated[
        str, flag("time-zone", "For subjects' last days and erasure dates.")
    ] = Settings.time_zone,
    log_format: Annotated[
        Literal["auto", "json", "text"], flag("log-format", "auto is text on a terminal.")
    ] = "auto",
) -> None:
    """Serve REST and gRPC.

    Secrets come only from the environment: MSDGR_API_KEY, MSDGR_MASTER_KEY, MSDGR_DATABASE_URL and
    MSDGR_REDIS_URL.
    """
    from msdgr_service import server

    if log_format == "json" or (log_format == "auto" and not sys.stderr.isatty()):
        logging.root.handlers[0].setFormatter(JsonFormatter())
    settings = Settings(
        data_dir=data_dir, host=host, port=port, grpc_port=grpc_port, device=device,
        workers=workers, queue=queue, streams=streams,
        face_pack=face_pack, iris_pack=iris_pack, extra_packs=tuple(extra_pack or ()), index=index,
        tls_cert=tls_cert, tls_key=tls_key, tls_client_ca=tls_client_ca,
        lockout_after=lockout_after, lockout_minutes=lockout_minutes,
        audit_days=audit_days, time_zone=time_zone,
        **secrets_in_environment(),
    )  # fmt: skip
    server.serve(settings)
