"""Measures how many photos still match after the faults that real cameras add.

    python -m benchmarks.accuracy.hard_photos PEOPLE [--covered FOLDER] [--not-people FOLDER ...]

PEOPLE is laid out as <person>/<image>. Each person's first photo is the reference. The second is the
probe, and is changed in each of the ways below. The script uses only the public Python names, so it can
measure an earlier release too.
"""

import argparse
import io
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from msdgr import MsdgrError, Pack

THRESHOLD = 4  # a false match rate of 1 in 10,000
# A function of a photo, its face's centre and size (x, y, side), and a random generator.
Change = Callable[[np.ndarray, np.ndarray, Generator], np.ndarray]


def _from_centre(photo: np.ndarray, face: np.ndarray) -> np.ndarray:
    """Return each pixel's place as a complex number, in face sizes from the face's centre."""
    rows, columns = np.indices(photo.shape[:2])
    return ((columns - face[0]) + 1j * (rows - face[1])) / face[2]


def _head(photo: np.ndarray, face: np.ndarray, inner: float, outer: float) -> np.ndarray:
    """Return (height, width, 1): 1 in an oval around the face, fading to 0 between the two radii."""
    place = _from_centre(photo, face)
    return np.interp(np.hypot(place.real * 1.25, place.imag), [inner, outer], [1, 0])[..., None]


def dark(photo: np.ndarray, face: np.ndarray, rng: Generator) -> np.ndarray:
    """Keep 6% to 20% of the brightness, and add sensor noise."""
    return photo * rng.uniform(0.06, 0.2) + rng.normal(0, 1.5, (*photo.shape[:2], rng.choice([1, 3])))


def backlit(photo: np.ndarray, face: np.ndarray, rng: Generator) -> np.ndarray:
    """Keep 10% to 30% of the head's brightness, add glare, and overexpose the background."""
    head = _head(photo, face, 0.6, 0.75)
    shaded = photo * rng.uniform(0.1, 0.3) + rng.uniform(0, 40) + rng.normal(0, 1, photo.shape)
    return head * shaded + (1 - head) * (photo * 0.6 + 170)


def silhouette(photo: np.ndarray, face: np.ndarray, rng: Generator) -> np.ndarray:
    """Keep 5% to 12% of the head's brightness, under an even haze, in front of a white background."""
    head = _head(photo, face, 0.6, 0.75)
    shaded = photo * rng.uniform(0.05, 0.12) + rng.uniform(0, 60) + rng.normal(0, 1.5, photo.shape)
    return head * shaded + (1 - head) * 255


def glare(photo: np.ndarray, face: np.ndarray, rng: Generator) -> np.ndarray:
    """Keep 10% to 25% of the face's brightness, and let a white background spill over its edges."""
    radius = rng.uniform(0.48, 0.62)
    head = _head(photo, face, radius, radius + 0.06)
    spilt = cv2.GaussianBlur(1 - head, (0, 0), face[2] * rng.uniform(0.06, 0.25))[..., None]
    shaded = spilt * rng.uniform(40, 140) + photo * rng.uniform(0.1, 0.25) + rng.uniform(0, 30)
    return head * (shaded + rng.normal(0, 1.5, photo.shape)) + (1 - head) * 250


def _shadow(photo: np.ndarray, face: np.ndarray, rng: Generator, angle: float) -> np.ndarray:
    across = (_from_centre(photo, face) * np.exp(-1j * angle)).real + rng.uniform(-0.08, 0.08)
    edge = rng.uniform(0.02, 0.25)
    return photo * np.interp(across, [-edge, edge], [1, rng.uniform(0.08, 0.3)])[..., None]


def side_shadow(photo: np.ndarray, face: np.ndarray, rng: Generator) -> np.ndarray:
    """Keep 8% to 30% of the brightness on the left or the right half of the face."""
    return _shadow(photo, face, rng, rng.choice([0, np.pi]) + rng.uniform(-0.7, 0.7))


def top_shadow(photo: np.ndarray, face: np.ndarray, rng: Generator) -> np.ndarray:
    """Do the same on the upper half, as the brim of a hat does."""
    return _shadow(photo, face, rng, -np.pi / 2 + rng.uniform(-0.7, 0.7))


def sideways(photo: np.ndarray, face: np.ndarray, rng: Generator) -> np.ndarray:
    return np.rot90(photo, rng.choice([1, 3]))


def _resized(across: float) -> Change:
    return lambda photo, *_: np.asarray(
        Image.fromarray(photo).resize((round(photo.shape[1] * across), photo.shape[0]))
    )


CHANGES: dict[str, Change] = {
    "unchanged": lambda photo, *_: photo,
    "dark": dark,
    "backlit": backlit,
    "backlit, almost a silhouette": silhouette,
    "backlit, with glare": glare,
    "left or right half in shadow": side_shadow,
    "upper half in shadow": top_shadow,
    "16:9 squeezed to 4:3": _resized(3 / 4),
    "4:3 stretched to 16:9": _resized(4 / 3),
    "sideways": sideways,
    "upside down": lambda photo, *_: np.rot90(photo, 2),
    "grey and blurred": lambda photo, face, _: cv2.GaussianBlur(
        cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), (0, 0), face[2] / 60
    ),
    "face of 32 pixels": lambda photo, face, _: cv2.resize(
        photo, None, fx=32 / face[2], fy=32 / face[2], interpolation=cv2.INTER_AREA
    ),
}


def as_jpeg(pixels: np.ndarray) -> bytes:
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def sample_of(pack: Pack, image: bytes, face: str = "largest"):
    """Return the image's sample, or None if it is refused."""
    try:
        return pack.extract(image, face)
    except MsdgrError:
        return None


def measure_changes(pack: Pack, pairs: Sequence[tuple[bytes, bytes]], names: Sequence[str]) -> None:
    """Print a table row for each change. `pairs` holds a reference and a probe for each person."""
    references, probes = [], []
    for reference, probe in pairs:
        first, second = (sample_of(pack, image, "center") for image in (reference, probe))
        if first and second:
            box = second.box
            face = np.array([box.x + box.width / 2, box.y + box.height / 2, box.height])
            references.append(first.template)
            probes.append((np.asarray(Image.open(io.BytesIO(probe)).convert("RGB")), face))
    others = ~np.eye(len(probes), dtype=bool)
    print(f"| Probe ({len(probes)} people) | Refused, % | Matched, % | False matches of {others.sum()} |")
    for name in names:
        rng = np.random.default_rng(0)
        samples = [sample_of(pack, as_jpeg(CHANGES[name](*probe, rng))) for probe in probes]
        refused = np.zeros(len(references))
        matches = (
            np.array([pack.compare(s, references).score if s else refused for s in samples]) >= THRESHOLD
        )
        shares = 100 * np.mean([each is None for each in samples]), 100 * matches.diagonal().mean()
        print(f"| {name} | {shares[0]:.1f} | {shares[1]:.1f} | {matches[others].sum()} |", flush=True)


def count_captured(pack: Pack, paths: Sequence[Path]) -> int:
    return sum(sample_of(pack, path.read_bytes()) is not None for path in paths)


def report_covers(pack: Pack, name: str, paths: Sequence[Path]) -> None:
    """Print how many of the photos are not captured, and how many get the advice to uncover the face."""
    samples = [sample for path in paths if (sample := sample_of(pack, path.read_bytes()))]
    advised = sum("covered" in sample.weakness for sample in samples)
    print(f"Not captured, {name}: {len(paths) - len(samples)} of {len(paths)}. Called covered: {advised}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("people", type=Path)
    parser.add_argument("--count", type=int, default=100, help="how many people to use")
    parser.add_argument(
        "--covered", type=Path, help="a folder with files named <person>/masked* or sunglasses*"
    )
    parser.add_argument(
        "--not-people", type=Path, nargs="*", default=[], help="folders of animals or drawings"
    )
    parser.add_argument("--pack", default="face")
    args = parser.parse_args()
    pack = Pack(args.pack)
    photos = (sorted(person.iterdir()) for person in sorted(args.people.glob("*/")))
    pairs = [each[:2] for each in photos if len(each) > 1][: args.count]
    measure_changes(pack, [(a.read_bytes(), b.read_bytes()) for a, b in pairs], list(CHANGES))
    for cover in ("masked", "sunglasses") if args.covered else ():
        report_covers(pack, cover, sorted(args.covered.glob(f"*/{cover}*")))
    for folder in args.not_people:
        paths = sorted(folder.iterdir())
        print(f"Pictures in {folder.name} that give a face: {count_captured(pack, paths)} of {len(paths)}")


if __name__ == "__main__":
    main()
