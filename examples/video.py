"""Make short videos in which photos of faces move about, for the demo, the tests and the benchmarks."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

FPS, SIZE, WALL = 10, (480, 270), (96, 104, 112)
Placed = tuple[Image.Image, float, float]  # a photo, and where its centre is, as shares of the picture


def scene(*photos: Placed, size: tuple[int, int] = SIZE) -> Image.Image:
    """Return one frame. Later photos are in front of earlier ones."""
    frame = Image.new("RGB", size, WALL)
    for photo, x, y in photos:
        frame.paste(photo, (round(x * size[0] - photo.width / 2), round(y * size[1] - photo.height / 2)))
    return frame


def printed(photo: Image.Image) -> Image.Image:
    """Return the photo as it looks on paper: paler, a little less sharp, and with a white edge."""
    paler = ImageEnhance.Contrast(ImageEnhance.Color(photo).enhance(0.7)).enhance(0.7)
    return ImageOps.expand(paler.filter(ImageFilter.GaussianBlur(0.8)), 10, "white")


def empty(seconds: float) -> list[Image.Image]:
    return [scene()] * round(seconds * FPS)


def walk(*photos: Image.Image, seconds: float = 1.5) -> Iterator[Image.Image]:
    """Yield the frames of one person who crosses the picture and comes nearer. The photos take turns."""
    count = round(seconds * FPS)
    for at in range(count):
        photo, zoom = photos[at * len(photos) // count], 1 + 0.4 * at / count
        nearer = photo.resize((round(photo.width * zoom), round(photo.height * zoom)))
        yield scene((nearer, 0.3 + 0.4 * at / count, 0.5))


def write_video(
    path: Path, frames: Iterable[Image.Image], fps: int = FPS, bit_rate: int | None = None
) -> Path:
    """Write the frames as H.264, in the container that the path's suffix names.

    With a `bit_rate`, the video is encoded as a network camera would. Without one, it is encoded quickly.
    """
    options = {"preset": "ultrafast", "crf": "20"}
    if bit_rate:
        options = {"preset": "veryfast", "tune": "zerolatency", "b": str(bit_rate)}
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", fps, options | {"g": str(fps)})
        for at, frame in enumerate(frames):
            if at == 0:
                stream.width, stream.height = frame.size
            file.mux(stream.encode(av.VideoFrame.from_image(frame)))
        file.mux(stream.encode())
    return path
