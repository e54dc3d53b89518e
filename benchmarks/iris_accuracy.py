"""The iris figures in docs/accuracy.md, from raw images, over all pairs.

    python -m benchmarks.iris_accuracy FOLDER... [--pack iris] [--log-gabor] [--cover 0.3] [--tilt 15]

Each folder is one set, as <eye>/<file>.
"""

import argparse
import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.captures import Capture, capture, captured, rates, report, score_tables, split, with_failures
from examples.orl import encoded
from msdgr import MsdgrError, Pack
from msdgr.arrays import Flags, Floats, Ints
from msdgr.capture.decoding import decode
from msdgr.evaluation.folders import read_folder
from msdgr.matching.gabor import LogGaborCodes
from msdgr.matching.graph import Stack
from msdgr.packs.iris import Strip
from msdgr_service.engine.search import SHORTLIST


def strip_of(pack: Pack, image: bytes) -> Strip | None:
    try:
        return pack.extractor.capture(decode(image))
    except MsdgrError:
        return None


def under_noise(strip: Strip, share: float, rng: np.random.Generator) -> Strip:
    """Noise over two arcs from the outer edge, at the top and bottom. The usable area stays as it was."""
    height, width = strip.pixels.shape
    depth, turn = np.ogrid[0 : 1 : height * 1j, 0 : 2 * np.pi : width * 1j]
    from_middle = (1 + depth) * np.abs(np.sin(turn))
    hidden = from_middle > np.quantile(from_middle, 1 - share)
    return replace(strip, pixels=np.where(hidden, rng.integers(0, 256, hidden.shape, np.uint8), strip.pixels))


def covered(pack: Pack, strips: list[Strip | None]) -> list[Capture]:
    def attempt(strip: Strip) -> Capture:
        try:
            return pack.extractor.sample_of(strip, (2**16, 2**16))
        except MsdgrError:
            return None

    return [attempt(strip) if strip else None for strip in strips]


def tilted(image: bytes, degrees: float) -> bytes:
    return encoded(Image.fromarray(decode(image)).rotate(degrees, Image.Resampling.BICUBIC), "BMP")


def log_gabor(probes: list[Strip | None], references: list[Strip | None]) -> Floats:
    ours, theirs = (
        LogGaborCodes.of(np.array([s.pixels for s in side if s]), np.array([s.usable for s in side if s]))
        for side in (probes, references)
    )
    return with_failures(-ours.distances(theirs)[0], probes, references)


def identification(table: Floats, eye: Ints, enrolled: Flags) -> float:
    """Rank-1, with each eye's first image enrolled and the others searching."""
    scores = table[np.ix_(~enrolled, enrolled)]
    return float(np.mean((eye[enrolled][scores.argmax(1)] == eye[~enrolled]) & np.isfinite(scores.max(1))))


def shortlisted(probes: list[Capture], references: list[Capture], eye: Ints, enrolled: Flags) -> float:
    gallery = Stack.of([each.template for each in references if each]).embeddings
    nearness = np.array([(Stack.of(each.views).embeddings @ gallery.T).max(0) for each in probes if each])
    table = with_failures(nearness, probes, references)[np.ix_(~enrolled, enrolled)]
    mates = table[eye[~enrolled, None] == eye[enrolled]]
    return float(np.mean(np.isfinite(mates) & ((table > mates[:, None]).sum(1) < SHORTLIST)))


def measure(pack: Pack, folder: Path, args: argparse.Namespace) -> None:
    # A file that a set holds twice would be a perfect match with itself.
    photos = {
        hashlib.sha256(photo.path.read_bytes()).digest(): photo for photo in read_folder(folder)
    }.values()
    images, eye = [photo.path.read_bytes() for photo in photos], np.array([photo.person for photo in photos])
    probes = references = capture(pack, images)
    probe_images = images
    if args.tilt:
        probe_images = [tilted(image, args.tilt * (-1) ** row) for row, image in enumerate(images)]
        probes = capture(pack, probe_images)
    if args.cover or args.log_gabor:
        strips = [strip_of(pack, image) for image in images]
        probe_strips = [strip_of(pack, image) for image in probe_images] if args.tilt else strips
    if args.cover:
        rng = np.random.default_rng(0)
        probe_strips = [strip and under_noise(strip, args.cover, rng) for strip in probe_strips]
        probes = covered(pack, probe_strips)

    # Each pair once. Where the probe is altered, each pair both ways round.
    pairs = ~np.eye(len(eye), dtype=bool) if args.cover or args.tilt else np.tri(len(eye), k=-1, dtype=bool)
    same, different = pairs & (eye[:, None] == eye), pairs & (eye[:, None] != eye)
    enrolled = np.diff(eye, prepend=-1) != 0
    table, _ = score_tables(pack, probes, references)
    shares = {
        "not captured": 1 - captured(probes).mean(),
        **rates(split(table, same, different)),
        "rank-1": identification(table, eye, enrolled),
        "shortlisted": shortlisted(probes, references, eye, enrolled),
    }
    if args.log_gabor:
        shares["log-Gabor's EER"] = split(log_gabor(probe_strips, strips), same, different).eer()
    report(f"{folder.name}, {len(images)} images of {enrolled.sum()} eyes", shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--pack", default="iris")
    parser.add_argument("--log-gabor", action="store_true", help="add the baseline, on the same strips")
    parser.add_argument("--cover", type=float, help="the share of each probe's strip to put under noise")
    parser.add_argument("--tilt", type=float, help="degrees to turn each probe, left and right in turn")
    args = parser.parse_args()
    pack = Pack(args.pack)
    for folder in args.folders:
        measure(pack, folder, args)


if __name__ == "__main__":
    main()
