"""`msdgr serve`."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from msdgr_service.cli.common.options import DataDir, WhichDevice, flag
from msdgr_service.common.logs import JsonFormatter
from msdgr_service.common.settings import IndexKind, Settings, secrets_in_environment
from msdgr_service.server.running.cores import usable_cores

DEFAULT_PROCESSES = "1"


def _process_count(text: str) -> int:
    if text == "auto":
        return usable_cores() if sys.platform == "linux" else 1
    if not text.isdecimal() or int(text) < 1:
        raise typer.BadParameter("It must be auto, or a number from 1 up.", param_hint="--processes")
    return int(text)


def serve(
    host: Annotated[str, flag("host", "The address that both ports listen on.")] = Settings.host,
    port: Annotated[
        int, flag("port", "The REST port. 0 chooses a free one.", min=0, max=65535)
    ] = Settings.port,
    grpc_port: Annotated[
        int, flag("grpc-port", "The gRPC port. 0 chooses a free one.", min=0, max=65535)
    ] = Settings.grpc_port,
    data_dir: DataDir = Settings.data_dir,
    device: WhichDevice = Settings.device,
    workers: Annotated[
        int, flag("workers", "How many calls of one key and kind run at once.", min=1)
    ] = os.cpu_count() or 1,
    queue: Annotated[
        int, flag("queue", "How many calls of one key and kind may wait.", min=0)
    ] = Settings.queue,
    streams: Annotated[
        int, flag("streams", "How many camera streams one key may open.", min=0)
    ] = Settings.streams,
    face_pack: Annotated[
        str, flag("face-pack", "The pack for new galleries: an embedded pack's id, or a folder.")
    ] = Settings.face_pack,
    iris_pack: Annotated[
        str, flag("iris-pack", "The pack for new galleries: an embedded pack's id, or a folder.")
    ] = Settings.iris_pack,
    extra_pack: Annotated[
        list[str] | None, flag("extra-pack", "The folder of another pack to load. You can repeat this flag.")
    ] = None,
    liveness_model: Annotated[
        Path | None, flag("liveness-model", "The folder of your own liveness model and its threshold.")
    ] = None,
    index: Annotated[IndexKind, flag("index", "Where the search index is kept.")] = Settings.index,
    tls_cert: Annotated[
        Path | None, flag("tls-cert", "The certificate chain for both ports, as a PEM file.")
    ] = None,
    tls_key: Annotated[Path | None, flag("tls-key", "The certificate's private key, as a PEM file.")] = None,
    tls_client_ca: Annotated[
        Path | None, flag("tls-client-ca", "Clients must show a certificate from this CA.")
    ] = None,
    lockout_after: Annotated[
        int,
        flag(
            "lockout-after",
            "Lock a subject after this many failed verifications in a row. 0 never locks.",
            min=0,
        ),
    ] = Settings.lockout_after,
    lockout_minutes: Annotated[
        float, flag("lockout-minutes", "How long a lock lasts.", min=0.01, max=10**6)
    ] = Settings.lockout_minutes,
    audit_days: Annotated[
        float, flag("audit-days", "How long audit entries are kept.", min=0, max=36500)
    ] = Settings.audit_days,
    time_zone: Annotated[
        str, flag("time-zone", "The time zone of valid_until and erase_on.")
    ] = Settings.time_zone,
    log_format: Annotated[
        Literal["auto", "json", "text"],
        flag("log-format", "auto writes text to a terminal, and JSON elsewhere."),
    ] = "auto",
    lock_seconds: Annotated[
        float,
        flag("lock-seconds", "How long a frozen server keeps its locks in PostgreSQL.", min=0.1, max=3600),
    ] = Settings.lock_seconds,
    connections: Annotated[
        int, flag("connections", "How many idle REST connections, and gRPC connections, may be open.", min=1)
    ] = Settings.connections,
    idle_seconds: Annotated[
        float, flag("idle-seconds", "How long a connection may stay open without a call.", min=1, max=86400)
    ] = Settings.idle_seconds,
    stop_seconds: Annotated[
        int, flag("stop-seconds", "How long calls in progress get to finish after SIGTERM.", min=1, max=3600)
    ] = Settings.stop_seconds,
    cors_origin: Annotated[
        list[str] | None,
        flag("cors-origin", "The origin of a browser app that may call the API. You can repeat this flag."),
    ] = None,
    processes: Annotated[
        str,
        flag(
            "processes", "How many processes answer calls. auto starts one for each core.", metavar="N|auto"
        ),
    ] = DEFAULT_PROCESSES,
) -> None:
    """Serve REST and gRPC.

    Secrets come only from the environment: MSDGR_API_KEY, MSDGR_MASTER_KEY, MSDGR_DATABASE_URL and
    MSDGR_REDIS_URL.
    """
    if log_format == "json" or (log_format == "auto" and not sys.stderr.isatty()):
        logging.root.handlers[0].setFormatter(JsonFormatter())
    settings = Settings(
        data_dir=data_dir, host=host, port=port, grpc_port=grpc_port, device=device,
        processes=_process_count(processes), workers=workers, queue=queue, streams=streams,
        face_pack=face_pack, iris_pack=iris_pack, extra_packs=tuple(extra_pack or ()), index=index,
        liveness_model=liveness_model,
        tls_cert=tls_cert, tls_key=tls_key, tls_client_ca=tls_client_ca,
        lockout_after=lockout_after, lockout_minutes=lockout_minutes,
        audit_days=audit_days, time_zone=time_zone,
        lock_seconds=lock_seconds, connections=connections,
        idle_seconds=idle_seconds, stop_seconds=stop_seconds, cors_origins=tuple(cors_origin or ()),
        **secrets_in_environment(),
    )  # fmt: skip
    if settings.processes == 1:
        from msdgr_service.server.running import server

        server.serve(settings)
    else:  # The supervisor does not import the server, which saves time and memory.
        from msdgr_service.server.running.supervisor import supervise

        raise typer.Exit(0 if supervise(settings) else 1)
