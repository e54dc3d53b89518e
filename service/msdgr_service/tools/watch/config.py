"""A camera's settings, and the TOML file that lists several cameras.

Settings can hold passwords, so no message here repeats a value.
"""

import os
import re
import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import httpx
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    ValidationError,
    model_validator,
)

from msdgr.errors import SetupError
from msdgr_service.tools.watch.sources import Source

MAX_NAME = 64
VARIABLE = re.compile(r"\$\{(\w+)\}")
Zone = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the picture
WHOLE_PICTURE: Zone = (0, 0, 1, 1)


def _with_variables(value: object) -> object:
    """Replace each ${NAME} in a text with that environment variable."""

    def variable(found: re.Match[str]) -> str:
        if not os.environ.get(found[1]):
            raise ValueError(f"The environment variable {found[1]} is not set")
        return os.environ[found[1]]

    return VARIABLE.sub(variable, value) if isinstance(value, str) else value


def _source(value: object) -> Source:
    if not isinstance(value, str | int) or value == "":
        raise ValueError("It must be a video file, a camera's number or a URL")
    return Source(str(_with_variables(value)))


def _zone(zone: Zone) -> Zone:
    left, top, right, bottom = zone
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise ValueError("It must be the left, top, right and bottom edges, each from 0 to 1")
    return zone


def _ratio(value: object) -> object:
    """Turn a text such as 16:9 into a number."""
    if isinstance(value, str) and ":" in value:
        if not (found := re.fullmatch(r"\s*(\d+)\s*:\s*([1-9]\d*)\s*", value)):
            raise ValueError("It must be the picture's true shape, such as 16:9")
        return int(found[1]) / int(found[2])
    return value


def _size(text: str) -> str:
    if not re.fullmatch(r"[1-9]\d*x[1-9]\d*", text):
        raise ValueError("It must be a width and a height, such as 1280x720")
    return text


def _command(words: list[str]) -> list[str]:
    if not words or not shutil.which(words[0]):
        raise ValueError("Its first word must be a program that exists and may be run")
    return words


def _http_url(text: str) -> str:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise ValueError("It must be an http:// or https:// URL")
    return text


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("It must have no control characters")
    return text


Secret = Annotated[str, BeforeValidator(_with_variables), AfterValidator(_printable)]
CheckedZone = Annotated[Zone, AfterValidator(_zone)]
HttpUrl = Annotated[Secret, AfterValidator(_http_url)]


class Camera(BaseModel):
    """One camera, and the door that it opens. docs/guides/cameras.md describes each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True)

    source: Annotated[Source, BeforeValidator(_source)]
    name: Annotated[str, Field(min_length=1, max_length=MAX_NAME), AfterValidator(_printable)] | None = None
    url: str | None = None
    key: Secret | None = Field(None, repr=False)
    gallery: str | None = None
    pack: str = "face"
    liveness: Literal["off", "observe", "require"] | None = None
    zone: CheckedZone = WHOLE_PICTURE
    ignore: list[CheckedZone] = []
    min_face: int | None = Field(None, ge=24)
    fps: float = Field(10, ge=2, le=60)
    aspect_ratio: Annotated[float, Field(ge=1 / 8, le=8), BeforeValidator(_ratio)] | None = None
    interlaced: bool = False
    size: Annotated[str, AfterValidator(_size)] | None = None
    ca_file: FilePath | None = None
    proxy: HttpUrl | None = Field(None, repr=False)
    door_command: Annotated[list[str], AfterValidator(_command)] | None = Field(None, repr=False)
    door_url: HttpUrl | None = Field(None, repr=False)
    door_method: Literal["POST", "PUT", "GET"] = "POST"
    door_headers: dict[str, Secret] = Field({}, repr=False)
    door_success: str | None = None
    door_timeout: float | None = Field(None, gt=0, le=3600)
    _variables: frozenset[str] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _door_requires_liveness(cls, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        has_door = settings.get("door_command") or settings.get("door_url")
        return {**settings, "liveness": settings.get("liveness", "require")} if has_door else settings

    @model_validator(mode="after")
    def _settings_fit_together(self) -> Self:
        if self.door_command and self.door_url:
            raise ValueError("Give door_command or door_url, not both")
        if self.size and not self.source.is_device:
            raise ValueError("size is only for a USB camera. Other cameras have their own settings")
        if self.proxy and self.source.scheme not in ("http", "https"):
            raise ValueError("proxy is only for a source that starts with http:// or https://")
        return self

    @property
    def label(self) -> str:
        """What results, events and the log call this camera."""
        return self.name or "".join(filter(str.isprintable, self.source.label))[:MAX_NAME].strip() or "camera"

    @property
    def variables(self) -> frozenset[str]:
        """The names of the environment variables that the settings use."""
        return self._variables

    def watches(self, x: float, y: float) -> bool:
        """Return whether a face counts at this place, which is given in shares of the picture."""

        def is_in(zone: Zone) -> bool:
            return zone[0] <= x <= zone[2] and zone[1] <= y <= zone[3]

        return is_in(self.zone) and not any(map(is_in, self.ignore))

    @classmethod
    def checked(cls, settings: Mapping[str, Any], where: str = "The camera") -> Self:
        """Return the camera with these settings, or raise a `SetupError` that names the wrong ones."""
        try:
            camera = cls.model_validate(settings)
        except ValidationError as error:
            faults = [
                ": ".join([*map(str, each["loc"][:1]), each["msg"].removeprefix("Value error, ")])
                for each in error.errors()
            ]
            raise SetupError(f"{where} has a wrong setting. {'. '.join(faults)}.") from None
        # A door's command is not searched, because it reads its own variables.
        camera._variables = frozenset(VARIABLE.findall(str({**settings, "door_command": None})))
        return camera


def read_cameras(path: Path, defaults: Mapping[str, Any]) -> list[Camera]:
    """Return a TOML file's cameras. A camera's settings win over the file's, then over `defaults`."""
    try:
        shared = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise SetupError(f"{path} must be saved as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}") from None
    tables = shared.pop("camera", None)
    if not (tables and isinstance(tables, list) and all(isinstance(each, dict) for each in tables)):
        raise SetupError(f"{path} lists no camera. Start each camera's settings with the line [[camera]].")
    cameras = [
        Camera.checked({**defaults, **shared, **table}, f"Camera {number} of {path}")
        for number, table in enumerate(tables, 1)
    ]
    labels = [camera.label for camera in cameras]
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise SetupError(f"Two cameras in {path} are called {repeated[0]}. Give each its own name.")
    return cameras
