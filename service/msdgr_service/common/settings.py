"""The server's settings. Each is declared only here, and is also a flag of `msdgr serve` and a variable."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from msdgr.errors import SetupError
from msdgr.names import Device
from msdgr_service.common.cores import usable_cores

DATA_DIR = Path("msdgr-data")
CLOSING_SECONDS = 5  # how long a server may take to end, after the `stop_seconds` that its calls get


def _words(value: object) -> object:
    return value.split() if isinstance(value, str) else value


def _process_count(value: object) -> int:
    if value == "auto":
        return usable_cores() if sys.platform == "linux" else 1
    if not str(value).isdecimal() or int(str(value)) < 1:
        raise ValueError("It must be auto, or a number from 1 up")
    if int(str(value)) > 1 and sys.platform != "linux":
        raise ValueError("Several processes can share a port only on Linux. Use 1, or run replicas")
    return int(str(value))


def _flag(default: Any, help: str, **limits: Any) -> Any:
    return Field(default, description=help, **limits)


# The flag may be repeated. The variable has spaces between its values.
Repeated = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_words)]
# A secret has no flag, because other users of a machine can read a command line.
Secret = Annotated[str | None, Field(repr=False)]


class Settings(BaseModel):
    """Calling this class reads no variables, so a test or a benchmark never opens a real database."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    host: str = _flag("127.0.0.1", "The address that both ports listen on.")
    port: int = _flag(8000, "The REST port. 0 chooses a free one.", ge=0, le=65535)
    grpc_port: int = _flag(50051, "The gRPC port. 0 chooses a free one.", ge=0, le=65535)
    tls_cert: Path | None = _flag(None, "The certificate chain for both ports, as a PEM file.")
    tls_key: Path | None = _flag(None, "The certificate's private key, as a PEM file.")
    tls_client_ca: Path | None = _flag(None, "Clients must show a certificate from this CA.")
    cors_origin: Repeated = _flag((), "The origin of a browser app that may call the API.")

    data_dir: Path = _flag(DATA_DIR, "The server's folder for its database and its master key.")
    index: Literal["faiss", "redis"] = _flag("faiss", "Where the search index is kept.")
    face_pack: str = _flag("face", "The pack for new galleries: an embedded pack's id, or a folder.")
    iris_pack: str = _flag("iris", "The pack for new galleries: an embedded pack's id, or a folder.")
    extra_pack: Repeated = _flag((), "The folder of another pack to load.")
    liveness_model: Path | None = _flag(None, "Your own liveness model: a folder or an ONNX file.")

    device: Device = _flag("auto", "Where the networks run. auto uses a GPU if there is one.")
    processes: Annotated[int, BeforeValidator(_process_count)] = _flag(
        1, "How many processes answer calls. auto starts one for each core."
    )
    workers: int = _flag(os.cpu_count() or 1, "How many calls of one key and kind run at once.", ge=1)
    queue: int = _flag(128, "How many calls of one key and kind may wait.", ge=0)
    streams: int = _flag(64, "How many camera streams one key may open.", ge=0)
    connections: int = _flag(2048, "How many idle REST connections, and gRPC connections, may be open.", ge=1)
    idle_seconds: float = _flag(60, "How long a connection may stay open without a call.", ge=1, le=86400)
    stop_seconds: int = _flag(20, "How long calls in progress get to finish after SIGTERM.", ge=1, le=3600)
    lock_seconds: float = _flag(
        10, "How long a frozen server keeps its locks in PostgreSQL.", ge=0.1, le=3600
    )

    lockout_after: int = _flag(
        10, "Lock a subject after this many failed verifications in a row. 0 never locks.", ge=0
    )
    lockout_minutes: float = _flag(15, "How long a lock lasts.", gt=0, le=10**6)
    audit_days: float = _flag(90, "How long audit entries are kept.", ge=0, le=36500)
    time_zone: str | None = _flag(
        None, "The time zone in which days end. The database keeps it. A new one takes the machine's."
    )
    log_format: Literal["auto", "json", "text"] = _flag(
        "auto", "auto writes text to a terminal, and JSON elsewhere."
    )

    database_url: Secret = None
    redis_url: Secret = None
    api_key: Secret = None
    master_key: Secret = None
    next_master_key: Secret = None

    @property
    def admin_key(self) -> str | None:
        """MSDGR_API_KEY, or None if it is not set or is blank."""
        return (self.api_key or "").strip() or None


class _FromEnvironment(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MSDGR_", env_ignore_empty=True, case_sensitive=False)


def variable_of(setting: str) -> str:
    return f"MSDGR_{setting.upper()}"


def read_settings(**flags: Any) -> Settings:
    """Return the settings. Each comes from its flag, else from its variable, else from its default."""
    try:
        return _FromEnvironment(**flags)
    except ValidationError as error:
        first = error.errors()[0]
        name, why = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
        raise SetupError(f"--{name.replace('_', '-')} or {variable_of(name)}: {why}.") from None


def read_database_settings(data_dir: Path) -> Settings:
    """Return the settings for a command that opens the database. It reads only the variables that it needs.

    Others may not be meant for msdgr. Kubernetes, for example, sets MSDGR_PORT to the URL of a Service.
    """
    needed = {"database_url", "master_key", "next_master_key", "time_zone", "lock_seconds"}
    return read_settings(**Settings(data_dir=data_dir).model_dump(exclude=needed))
