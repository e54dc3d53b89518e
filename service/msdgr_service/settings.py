"""What an operator chooses."""

from dataclasses import dataclass, field
from pathlib import Path

from msdgr.packs.runtime import Device


@dataclass(frozen=True)
class Settings:
    data_dir: Path
    host: str = "127.0.0.1"
    port: int = 8000
    grpc_port: int = 50051
    device: Device = "auto"
    workers: int = 2
    face_pack: str = "face"
    iris_pack: str = "iris"
    database_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    master_key: str | None = field(default=None, repr=False)
