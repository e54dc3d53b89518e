"""`msdgr watch`: decide for each person who comes to a camera."""

import shlex
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from msdgr.errors import SetupError
from msdgr_client import Client
from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.options import AsJson, Url, flag
from msdgr_service.cli.common.outcomes import WAIT_FOR_RATE_LIMITS, connect, exit_codes
from msdgr_service.cli.common.output import pipe_closed
from msdgr_service.common.logs import logging_in_background
from msdgr_service.tools.watch.problems import Problem
from msdgr_service.tools.watch.results import Result

if TYPE_CHECKING:
    from msdgr_service.tools.watch.config import Camera

# A live camera stops waiting much sooner, but it can report a late match only when its call has ended.
LIVE_TIMEOUT_SECONDS = 30


def watch(
    source: Annotated[
        str | None, typer.Argument(help="A video file, a camera's number, or an RTSP or HTTP URL.")
    ] = None,
    config: Annotated[
        Path | None, flag("config", "A TOML file that lists cameras, instead of SOURCE.")
    ] = None,
    camera: Annotated[
        str | None, flag("camera", "The camera's name in results and events. Default: its host or file.")
    ] = None,
    zone: Annotated[
        str | None,
        flag("zone", "Where a face counts, as shares of the picture.", metavar="LEFT,TOP,RIGHT,BOTTOM"),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        flag(
            "ignore",
            "Where no face counts, such as a television. Repeatable.",
            metavar="LEFT,TOP,RIGHT,BOTTOM",
        ),
    ] = None,
    min_face: Annotated[int | None, flag("min-face", "The least height of a face, in pixels.")] = None,
    aspect_ratio: Annotated[
        str | None, flag("aspect-ratio", "The true shape of a squeezed picture.", metavar="16:9")
    ] = None,
    interlaced: Annotated[
        bool, flag("interlaced", "The video is interlaced, although its stream does not say so.")
    ] = False,
    size: Annotated[str | None, flag("size", "The size to ask a USB camera for.", metavar="1280x720")] = None,
    liveness: Annotated[
        Literal["off", "observe", "require"] | None,
        flag("liveness", "Check for photos and screens. With a door, the default is require."),
    ] = None,
    pack: Annotated[
        str | None, flag("pack", "The pack that finds and follows faces, such as one from packs add.")
    ] = None,
    door_command: Annotated[
        str | None, flag("door-command", "A program and its arguments, run for each match.")
    ] = None,
    door_url: Annotated[str | None, flag("door-url", "A URL that gets a POST for each match.")] = None,
    ca_file: Annotated[
        Path | None, flag("ca-file", "The certificates to trust for the camera and the door.")
    ] = None,
    gallery: Annotated[
        str | None, flag("gallery", "The gallery. A key for only one gallery does not need this.")
    ] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Watch cameras, print one result for each visit, and open a door for each match.

    The key needs only the scope match. The exit code is 0 at the end of a file or after Ctrl+C, 2 if a
    setting or the file is wrong, and 3 if the key does not work or a file cannot reach the service.
    """
    # Other commands do not need to load FFmpeg.
    from msdgr_service.tools.watch.config import Camera, read_cameras
    from msdgr_service.tools.watch.running import watch_cameras

    # Errors never go to the standard output, because a program reads each line there as a visit.
    with exit_codes(as_json=False), _stop_on_signals() as stop:
        if (source is None) == (config is None):
            raise SetupError("Give either a SOURCE or --config.")
        flags = {
            "source": source, "name": camera, "url": url, "gallery": gallery, "liveness": liveness,
            "zone": zone and zone.split(","), "min_face": min_face, "ca_file": ca_file,
            "ignore": [each.split(",") for each in ignore or ()], "pack": pack,
            "aspect_ratio": aspect_ratio, "interlaced": interlaced, "size": size,
            "door_command": door_command and _words(door_command), "door_url": door_url,
        }  # fmt: skip
        given = {name: value for name, value in flags.items() if value is not None}
        cameras = read_cameras(config, given) if config else [Camera.checked(given)]
        has_door = any(each.door_command or each.door_url for each in cameras)
        with logging_in_background(), closing(_Printer(as_json, None if has_door else stop)) as printer:
            watch_cameras(cameras, _connect, printer.report, stop)


class _Printer:
    """Prints results in its own thread, so that an output which blocks or fails keeps no door shut."""

    def __init__(self, as_json: bool, stop: threading.Event | None) -> None:
        """`stop` is set when the output's reader has gone."""
        self._as_json, self._stop, self._thread = as_json, stop, ThreadPoolExecutor(1)
        self._problem = Problem("output", "Results are printed again.")
        self._error: Exception | None = None

    def report(self, result: Result) -> None:
        self._thread.submit(self._print, result.model_dump_json() if self._as_json else _line(result))

    def close(self) -> None:
        self._thread.shutdown()
        if self._error:
            raise SetupError(f"Some results could not be printed: {self._error}")

    def _print(self, line: str) -> None:
        try:
            print(line, flush=True)
        except (OSError, UnicodeError) as error:
            self._error = error
            self._problem.report(f"Results cannot be printed, but watching goes on: {error}")
        else:
            self._problem.end()
        if self._stop and pipe_closed.is_set():
            self._stop.set()


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise SetupError(f"--door-command cannot be split into words: {error}.") from None


def _connect(camera: "Camera", is_live: bool) -> Client:
    url = camera.url or DEFAULT_URL
    if is_live:
        return connect(url, retries=1, longest_wait=0.2, key=camera.key, timeout=LIVE_TIMEOUT_SECONDS)
    return connect(url, key=camera.key, **WAIT_FOR_RATE_LIMITS)


def _line(result: Result) -> str:
    outcome = f"match, {result.subject_id}" if result.match else f"refused, {result.reason}"
    if result.liveness_detail:
        outcome += f". {result.liveness_detail}"
    return f"{result.started_at.astimezone():%Y-%m-%d %H:%M:%S}  {result.camera}: {outcome}"


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """Turn Ctrl+C and SIGTERM into an event, so that the open visits still get their results."""
    stop = threading.Event()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
        stop.set()

    before = {each: signal.signal(each, handle) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
