"""The server's settings. docs/operations.md describes each one."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from msdgr.runtime.session import Device

IndexKind = Literal["faiss", "redis"]
# These come only from the environment, because other users of a machine can read a command line.
SECRETS = ("database_url", "redis_url", "api_key", "master_key", "next_master_key")
CLOSING_SECONDS = 5  # how long a server may take to end, after the `stop_seconds` that its calls get


@dataclass(frozen=True)
class Settings:
    data_dir: Path = Path("msdgr-data")
    host: str = "127.0.0.1"
    port: int = 8000
    grpc_port: int = 50051
    device: Device = "auto"
    workers: int = 2
    face_pack: str = "face"
    iris_pack: str = "iris"
    extra_packs: tuple[str, ...] = ()
    index: IndexKind = "faiss"
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    queue: int = 128
    streams: int = 64
    lockout_after: int = 10
    lockout_minutes: float = 15
    audit_days: float = 90
    time_zone: str = "UTC"
    database_url: str | None = field(default=None, repr=False)
    redis_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    master_key: str | None = field(default=None, repr=False)
    next_master_key: str | None = field(default=None, repr=False)
    lock_seconds: float = 10
    connections: int = 2048
    idle_seconds: float = 60
    stop_seconds: int = 20
    cors_origins: tuple[str, ...] = ()
    liveness_model: Path | None = None
    processes: int = 1

    @property
    def admin_key(self) -> str | None:
        """MSDGR_API_KEY, or None if it is not set or is blank."""
        return (self.api_key or "").strip() or None


def secrets_in_environment() -> dict[str, Any]:
    """Return the secret settings, read from the MSDGR_* variables."""
    return {name: os.environ.get(f"MSDGR_{name.upper()}") or None for name in SECRETS}
