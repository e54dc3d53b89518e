"""Runs each camera in its own thread."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from threading import Event
from typing import Protocol

import cv2
from threadpoolctl import threadpool_limits

from msdgr.errors import SetupError
from msdgr.packs.pack import Pack
from msdgr_client import Client, Denied, Throttled, Unavailable
from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.frames import Video, recorded_frames
from msdgr_service.tools.watch.live import LiveVideo
from msdgr_service.tools.watch.logins import open_in_turn
from msdgr_service.tools.watch.results import Result
from msdgr_service.tools.watch.sources import VideoError
from msdgr_service.tools.watch.watcher import Watcher

log = logging.getLogger(__name__)


class Connect(Protocol):
    def __call__(self, camera: Camera, is_live: bool) -> Client:
        """Return a client for a camera's calls. A live camera's must not wait long for an answer."""


def watch_cameras(
    cameras: Sequence[Camera], connect: Connect, report: Callable[[Result], None], stop: Event
) -> None:
    """Watch until every recording has ended and no camera is live, or until `stop` is set.

    If one camera fails for good, all are stopped and its error is raised.
    """
    for camera in cameras:
        try:
            camera.source.check()
        except VideoError as error:
            raise SetupError(f"{camera.label}: {error}") from None
    # The cameras already run side by side. More threads would only spin while they wait for work.
    cv2.setNumThreads(1)
    packs = {name: _face_pack(name) for name in {camera.pack for camera in cameras}}
    secrets = {name for camera in cameras for name in camera.variables}
    with threadpool_limits(1), ThreadPoolExecutor(len(cameras)) as threads:
        runs = [
            threads.submit(_watch, camera, packs[camera.pack], connect, report, stop, secrets)
            for camera in cameras
        ]
        try:
            wait(runs, return_when=FIRST_EXCEPTION)
        finally:
            stop.set()
    for run in runs:
        run.result()


def _face_pack(name: str) -> Pack:
    pack = Pack(name, device="cpu")
    if pack.manifest.modality != "face":
        raise SetupError(f"The pack {name} is not for faces.")
    return pack


def _watch(
    camera: Camera,
    pack: Pack,
    connect: Connect,
    report: Callable[[Result], None],
    stop: Event,
    secrets: set[str],
) -> None:
    try:
        first = _first_connection(camera, stop)
        if isinstance(first, Video) and first.is_recording:
            with closing(first), connect(camera, is_live=False) as client:
                _check_key(camera, client)
                Watcher(camera, pack, client, report, secrets).play(recorded_frames(camera, first), stop)
            return
        # Reading starts at once. Frames that queued up during the key's check would later pass for new.
        video = LiveVideo(camera, first, stop)
        with connect(camera, is_live=True) as client:
            with suppress(Unavailable, Throttled):  # A live camera may start before the service does.
                _check_key(camera, client)
            log.info("%s: Watching.", camera.label)
            Watcher(camera, pack, client, report, secrets).follow(video, stop)
    except VideoError as error:
        raise SetupError(f"{camera.label}: {error}") from None


def _first_connection(camera: Camera, stop: Event) -> Video | VideoError | None:
    """Open a source that may be a recording. A URL that fails may be a camera, so its error is returned."""
    if not camera.source.may_be_recording:
        return None
    try:
        return open_in_turn(camera, stop)
    except VideoError as error:
        if camera.source.is_url:
            return error
        raise


def _check_key(camera: Camera, client: Client) -> None:
    """Fail at once with a key that cannot work."""
    key = client.get_own_key()
    if not {"match", "admin"} & set(key.scopes):
        raise Denied("forbidden", f"The key for {camera.label} needs the scope match.")
    if camera.gallery and key.galleries and camera.gallery not in key.galleries:
        raise Denied("forbidden", f"The key for {camera.label} may not use the gallery {camera.gallery}.")
    if key.liveness == "require" and camera.liveness in ("off", "observe"):
        log.warning(
            "%s: Liveness is still required, because the key requires it. Create a key with --liveness %s.",
            camera.label, camera.liveness,
        )  # fmt: skip
