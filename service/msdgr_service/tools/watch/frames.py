"""Decodes a video into frames, and turns a frame into upright pixels when they are needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from msdgr.arrays import Pixels
from msdgr_service.tools.watch.sources import VideoError, video_in

USUAL_FPS = 25
# These formats store only when a frame is decoded. The times of display that FFmpeg guesses jump about.
DECODING_TIMES_ONLY = ("avi", "asf")


@dataclass(frozen=True)
class Frame:
    picture: av.VideoFrame
    time: float  # seconds: from a recording's start, or by `time.monotonic` for a live camera
    pixel_shape: float = 1  # a pixel's width divided by its height


class Converter:
    """Converts frames to one pixel format. It keeps FFmpeg's tables from one frame to the next."""

    def __init__(self, pixel_format: str, size: tuple[int, int] | None = None) -> None:
        self._format, self._size, self._reformatter = pixel_format, size, VideoReformatter()

    def __call__(self, frame: Frame) -> Pixels:
        """Return the frame as a player shows it: upright, and in its true shape unless a size was given."""
        picture = frame.picture
        width, height = self._size or (round(picture.width * frame.pixel_shape), picture.height)
        converted = self._reformatter.reformat(
            picture, width, height, self._format, interpolation="AREA", threads=1
        )
        return np.ascontiguousarray(np.rot90(converted.to_ndarray(), round(picture.rotation / 90)), np.uint8)


def packets(container: InputContainer) -> Iterator["av.Packet[Any]"]:
    """Yield the packets of the main video stream."""
    stream = video_in(container)
    stream.thread_count = 1  # More threads cost more in all, and they delay each frame.
    try:
        yield from container.demux(stream)
    except av.FFmpegError as error:
        raise VideoError.caused_by(error) from None


def decoded(packet: "av.Packet[Any]") -> list[av.VideoFrame]:
    """Return a packet's pictures. A damaged packet has none, and the video goes on after it."""
    try:
        return cast(list[av.VideoFrame], packet.decode())
    except av.FFmpegError:
        return []


def pixel_shape(container: InputContainer) -> float:
    shape = float(video_in(container).sample_aspect_ratio or 1)
    return shape if 1 / 4 <= shape <= 4 else 1


def recorded_frames(container: InputContainer) -> Iterator[Frame]:
    """Yield every frame of a recording. Their times start at 0 and always rise."""
    usual_step = 1 / float(video_in(container).guessed_rate or USUAL_FPS)
    shape, time, previous = pixel_shape(container), None, None
    by_decoding = container.format.name in DECODING_TIMES_ONLY
    for packet in packets(container):
        for picture in decoded(packet):
            # Raw streams have no timestamps, and those of joined files start again.
            ticks = picture.dts if by_decoding else picture.pts
            stamp = None if ticks is None or not packet.time_base else float(ticks * packet.time_base)
            step = 0 if stamp is None or previous is None else stamp - previous
            time, previous = 0.0 if time is None else time + (step if step > 0 else usual_step), stamp
            yield Frame(picture, time, shape)
    if time is None:
        raise VideoError("The video has no frame that can be decoded.")
