"""Makes a whole face pack around another project's model. Nothing is trained, so it needs no torch."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from msdgr.capture.face.yunet import YuNet
from msdgr.errors import SetupError
from msdgr.fitting.few_people import fit_on_few
from msdgr.fitting.site import refit_fapsm
from msdgr.packs.extractor import FaceChoice
from msdgr.packs.face import DETECTOR_FILES, FaceExtractor
from msdgr.packs.manifest import EMBEDDED, PACK_ID, Manifest, digest, seal
from msdgr.packs.pack import CALIBRATION_FILE, NEWEST, Pack, PackCalibration, embedded_ids, pack_folder
from msdgr.packs_add.alone import lone_network
from msdgr.packs_add.backbone import read_backbone
from msdgr.packs_add.card import CARD_FILE, Card
from msdgr.packs_add.catalogue import PixelFormat
from msdgr.packs_add.faces import Faces, check_enough, on_every_core, read_people
from msdgr.packs_add.hub import model_file
from msdgr.packs_add.joined import joined_network
from msdgr.packs_add.model import Model, guess_pixel_format
from msdgr.packs_add.network import Network
from msdgr.packs_add.screening import deviations_of, tells_people_apart, with_doubles_joined
from msdgr.packs_add.terms import RESEARCH, Component
from msdgr.runtime.session import Device

OUR_DETECTOR = "msdgr"
CHECKED_FACES = 4


@dataclass(frozen=True)
class Options:
    detector: str = OUR_DETECTOR  # or a source of YuNet, which also leaves our network out of the pack
    pixel_format: PixelFormat | None = None  # by default the catalogue's, or else the one that works best
    licence: str | None = None  # of a model that is not in the catalogue
    pack_id: str | None = None  # by default the model's name, and the start of the network's hash
    face: FaceChoice = "largest"
    device: Device = "auto"
    jobs: int | None = None


def add_pack(source: str, folder: Path, out: Path, options: Options | None = None) -> Card:
    """Write a pack around the model `source` to `out`, and calibrate it on the photos in `folder`.

    `source` is anything that `model_file` takes.
    """
    options, photos = options or Options(), read_people(folder)
    _check_destination(out, options.pack_id)
    check_enough(photos)
    path = model_file(source)
    backbone, described = read_backbone(path), Component.of_file("face model", path, options.licence)
    yunet = None if options.detector == OUR_DETECTOR else model_file(options.detector)
    base = Pack(NEWEST["face"], device=options.device)
    faces = Faces.read(photos, _aligner(base, yunet), options.face, options.jobs)

    known_format = options.pixel_format or (described.entry.pixel_format if described.entry else None)
    examples = faces.one_of_each_family()
    pixel_format = known_format or guess_pixel_format(backbone, examples, options.device)
    model = Model.of(backbone, pixel_format, np.stack(examples[:CHECKED_FACES]), options.device)
    outputs = np.concatenate(
        on_every_core(lambda face: model.session(face[None]), faces.pixels, "Running the model", options.jobs)
    )
    deviations, families = deviations_of(faces, outputs[:, 0]), len(set(faces.family))
    if works := tells_people_apart(faces, deviations):
        faces = with_doubles_joined(faces, deviations)
    if yunet:
        network, other = lone_network(model, outputs, faces), Component.of_file("detector", yunet)
    else:
        network = joined_network(model, outputs, faces, base, options.jobs)
        other = Component(
            "detector, visibility, graph and second feature", base.id, RESEARCH, commercial=False
        )
    calibration, graph = _pack_calibration(network, faces), network.graph.SerializeToString()
    name, used = re.sub(r"[^A-Za-z0-9_]+", "-", described.name).strip("-")[:40], int((faces.flaw == 0).sum())
    card = Card(
        options.pack_id or f"{name or 'model'}-{digest(graph)[:8]}",
        [described, other],
        pixel_format,
        pixel_format_guessed=not known_format,
        has_regions=outputs.shape[1] > 1,
        tells_people_apart=works,
        weights=network.weights,
        people=len(set(faces.person)) - (families - len(set(faces.family))),
        photos=used,
        left_out=len(photos) - used,
        supported_fmr=10**-calibration.pairs.measured_up_to,
    )
    files = {"network.onnx": graph} | ({"yunet.onnx": yunet.read_bytes()} if yunet else _detector_of(base))
    _write(out, _manifest(card, network, base), files, calibration, card, None if yunet else base.id)
    return card


def _check_destination(out: Path, pack_id: str | None) -> None:
    if pack_id is not None and (not re.fullmatch(PACK_ID, pack_id) or pack_id in (*embedded_ids(), *NEWEST)):
        raise SetupError(
            "A pack's id is 1 to 64 letters, digits, dots, hyphens and underscores. "
            "It must not be that of an embedded pack."
        )
    if out.resolve().is_relative_to(EMBEDDED.resolve()):
        raise SetupError("--out is among the embedded packs. Choose another folder.")
    if any(out.glob("*")):
        raise SetupError(
            f"{out} is not empty. Galleries may need a pack that is there, so choose another --out."
        )
    existing = next(each for each in (out.absolute(), *out.absolute().parents) if each.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise SetupError(f"{existing} is not a folder that you can write to. Choose another --out.")


def _aligner(base: Pack, yunet: Path | None) -> FaceExtractor:
    """Return an extractor that finds and aligns faces as the new pack will. Its network is not used."""
    extractor = base.extractor
    assert isinstance(extractor, FaceExtractor)
    if yunet:
        extractor.detector, extractor.finder = YuNet(yunet.read_bytes()), None
    return extractor


def _pack_calibration(network: Network, faces: Faces) -> PackCalibration:
    people = faces.population(network.templates)
    calibration = fit_on_few(people, network.layout, network.weights.graph if network.weights else 0)
    photos = people.take(np.flatnonzero(faces.flaw == 0))
    return PackCalibration(
        pairs=calibration, fapsm=refit_fapsm(network.fapsm, network.layout, photos, calibration)[0]
    )


def _detector_of(base: Pack) -> dict[str, bytes]:
    return {name: base.manifest.file(pack_folder(base.id), name) for name in DETECTOR_FILES["msdgr"]}


def _manifest(card: Card, network: Network, base: Pack) -> Manifest:
    return Manifest(
        id=card.pack_id,
        modality="face",
        preprocessing=base.manifest.preprocessing,
        layout=network.layout,
        network="borrowed",
        detector="msdgr" if network.weights else "yunet",
        utility_range=network.utility_range,
        files={},
        training_data=f"That of its models. Calibrated on {card.photos} photos of {card.people} people",
        licence=f"{card.terms} See {CARD_FILE}",
    )


def _write(
    out: Path,
    manifest: Manifest,
    files: dict[str, bytes],
    calibration: PackCalibration,
    card: Card,
    base_id: str | None,
) -> None:
    """Write the pack, and check that it loads. If anything fails, `out` stays empty."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as temporary:
        folder = Path(temporary)
        for name, data in files.items():
            (folder / name).write_bytes(data)
        calibration.write(folder)
        (folder / CARD_FILE).write_text(card.markdown(), "utf-8", "replace")
        if base_id:
            for notice in (pack_folder(base_id) / CARD_FILE, *pack_folder(base_id).glob("*.LICENSE")):
                shutil.copyfile(notice, folder / f"{base_id}.{notice.name}")
        seal(manifest, folder, [*files, CALIBRATION_FILE])
        Pack(folder, device="cpu")
        for file in sorted(folder.iterdir()):
            file.rename(out / file.name)
