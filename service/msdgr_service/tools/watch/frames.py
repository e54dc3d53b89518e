"""Decodes a video into frames, and turns a frame into upright pixels when they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from msdgr.arrays import Pixels
from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.problems import Problem
from msdgr_service.tools.watch.sources import VideoError

USUAL_FPS = 25
# Some infrared lamps light only every second frame. A frame that has less than this share of the
# brightness of the one before is left out.
UNLIT_SHARE = 0.7
# After a lost frame, H.265 gives no picture and no error until the next key frame. Fewer packets than this
# without a picture may only be waiting to be reordered.
SILENT_PACKETS = 5


@dataclass(frozen=True)
class Video:
    """An open source."""

    packets: Iterator["av.Packet[av.VideoStream]"]
    codec: av.VideoCodecContext
    close: Callable[[], object]
    is_recording: bool = False  # whether it has an end: it is a file, on disk or on a web server
    has_timestamps: bool = False
    has_display_times: bool = False
    fps: float = USUAL_FPS
    pixel_shape: float = 1  # a pixel's width divided by its height


@dataclass(frozen=True)
class Frame:
    picture: av.VideoFrame
    time: float  # seconds: from a recording's start, or by `time.monotonic` for a live camera
    pixel_shape: float = 1
    is_interlaced: bool = False


class Converter:
    """Converts frames to one pixel format. It keeps FFmpeg's tables from one frame to the next."""

    def __init__(self, pixel_format: str, size: tuple[int, int] | None = None) -> None:
        self._format, self._size, self._reformatter = pixel_format, size, VideoReformatter()

    def __call__(self, frame: Frame) -> Pixels:
        """Return the frame as a player shows it: upright, and in its true shape unless a size was given."""
        picture = frame.picture
        width, height = self._size or (round(picture.width * frame.pixel_shape), picture.height)
        pixels: NDArray[Any] = self._reformatter.reformat(
            picture, width, height, self._format, interpolation="AREA", threads=1
        ).to_ndarray()
        if frame.is_interlaced and not self._size:
            # The even and the odd rows were taken at different times, so only the even ones are used.
            pixels = cv2.resize(pixels[::2], (width, height), interpolation=cv2.INTER_CUBIC)
        return np.ascontiguousarray(np.rot90(pixels, round(picture.rotation / 90)), np.uint8)


class Decoder:
    """Decodes the packets of one connection, and warns if they are damaged."""

    def __init__(self, camera: Camera, video: Video) -> None:
        self._camera, self._video = camera, video
        video.codec.thread_count = 1  # More threads cost more in all, and they delay each frame.
        self._damage, self._has_begun = Problem(camera.label), False
        self._silent_packets = 0
        self._shrink, self._brightness = VideoReformatter(), 0.0

    def pictures(self, packet: "av.Packet[av.VideoStream]") -> list[av.VideoFrame]:
        """Return a packet's pictures. A damaged packet may have none, and the video goes on after it."""
        try:
            pictures = self._video.codec.decode(packet)
            is_damaged = packet.is_corrupt or any(each.is_corrupt for each in pictures)
        except av.FFmpegError:
            pictures, is_damaged = [], packet.size > 0
        self._silent_packets = 0 if pictures else self._silent_packets + 1
        # A live stream starts between two key frames, so its first packets may not decode.
        if self._has_begun and (is_damaged or self._silent_packets >= SILENT_PACKETS):
            self._damage.report("The video is damaged, so people may be missed. Check for lost packets.")
        self._has_begun |= bool(pictures)
        return pictures

    def frame(self, picture: av.VideoFrame, time: float) -> Frame | None:
        """Return a picture as a frame, or None if the camera's lamp was off for it."""
        sample = self._shrink.reformat(picture, 32, 24, "gray", interpolation="POINT", threads=1)
        before, self._brightness = self._brightness, float(sample.to_ndarray().mean())
        if self._brightness < UNLIT_SHARE * before:
            return None
        shape = self._video.pixel_shape
        if ratio := self._camera.aspect_ratio:
            is_sideways = round(picture.rotation / 90) % 2
            shape = (1 / ratio if is_sideways else ratio) * picture.height / picture.width
        return Frame(picture, time, shape, self._camera.interlaced or bool(picture.interlaced_frame))


def recorded_frames(camera: Camera, video: Video) -> Iterator[Frame]:
    """Yield the frames of a recording. Their times start at 0 and always rise."""
    decoder, time, previous = Decoder(camera, video), None, None
    for packet in video.packets:
        for picture in decoder.pictures(packet):
            # Raw streams have no timestamps, and those of joined files start again.
            ticks = picture.pts if video.has_display_times else picture.dts
            stamp = None if ticks is None or not packet.time_base else float(ticks * packet.time_base)
            step = 0 if stamp is None or previous is None else stamp - previous
            time, previous = 0.0 if time is None else time + (step if step > 0 else 1 / video.fps), stamp
            if frame := decoder.frame(picture, time):
                yield frame
    if time is None:
        raise VideoError("The video has no frame that can be decoded.")
