"""A borrowed face model, ready to run: its pixel format is known, and its feature is split into regions."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from msdgr.arrays import Floats, Pixels, unit
from msdgr.errors import SetupError
from msdgr.evaluation.metrics import Scores
from msdgr.packs_add import copies, editing
from msdgr.packs_add.backbone import FEATURE, for_our_pixels
from msdgr.packs_add.catalogue import PixelFormat
from msdgr.packs_add.faster import faster
from msdgr.packs_add.head import REGION_OUTPUTS, add_region_outputs, linear_head
from msdgr.runtime.session import Device, Session

log = logging.getLogger(__name__)

TRIED_FACES = 16
FEWEST_FEATURES, MOST_FEATURES = 16, 4096
# Swapped colours or a halved contrast hardly change a feature. So a rare format must be this much better.
RARE_MARGIN = 1.05
BGR_OF: dict[PixelFormat, PixelFormat] = {"rgb": "bgr", "rgb-255": "bgr-255", "rgb-1": "bgr-1"}


@dataclass(frozen=True)
class Model:
    """`graph` gives `REGION_OUTPUTS`. Without a linear head, that has only the row of the whole feature."""

    graph: onnx.ModelProto
    session: Session

    @classmethod
    def of(
        cls, backbone: onnx.ModelProto, pixel_format: PixelFormat, faces: Pixels, device: Device
    ) -> "Model":
        """Prepare a model that `read_backbone` has read. A few aligned `faces` are used to check it."""
        fast, features = faster(backbone), _features(backbone, pixel_format, faces, device)
        if not (np.isfinite(features).all() and features.std(0).any()):
            raise SetupError(
                "The model gives no usable feature: it is not finite, or the same for every face."
            )
        if not FEWEST_FEATURES <= features.shape[1] <= MOST_FEATURES:
            raise SetupError(
                f"The model's first output has {features.shape[1]:,} numbers, so it is not a face's feature. "
                f"That has {FEWEST_FEATURES} to {MOST_FEATURES:,}."
            )
        if head := linear_head(backbone):
            split = for_our_pixels(fast, pixel_format)
            add_region_outputs(split.graph, head, features.shape[1])
            try:
                if _is_a_sum((model := cls._loaded(split, device)).session(faces), features):
                    return model
            except Exception as error:  # ONNX Runtime's errors have no root of their own.
                log.info("The model's last layers cannot run on one region at a time: %s", error)
        whole = for_our_pixels(fast, pixel_format)
        editing.add_constants(whole.graph, {"region_axis": [1]})
        whole.graph.node.extend(editing.parsed(f"{REGION_OUTPUTS} = Unsqueeze({FEATURE}, region_axis)"))
        return cls._loaded(whole, device)

    @classmethod
    def _loaded(cls, graph: onnx.ModelProto, device: Device) -> "Model":
        editing.set_outputs(graph.graph, {REGION_OUTPUTS: 3})
        return cls(graph, Session(graph.SerializeToString(), device, batched=False))


def _features(backbone: onnx.ModelProto, pixel_format: PixelFormat, faces: Pixels, device: Device) -> Floats:
    try:
        return Session(for_our_pixels(backbone, pixel_format).SerializeToString(), device, batched=False)(
            faces
        )
    except SetupError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no root of their own.
        raise SetupError(f"ONNX Runtime cannot run the model: {error}") from None


def _is_a_sum(outputs: Floats, features: Floats) -> bool:
    """Say whether the regions' outputs add up to the model's own features, apart from a constant."""
    whole = outputs[:, 0]
    rest = outputs[:, 1:].sum(1) - whole
    is_constant = np.linalg.norm(rest - rest[0]) < 0.02 * np.linalg.norm(whole)
    return bool(is_constant and np.allclose((unit(whole) * unit(features)).sum(1), 1, atol=1e-3))


def guess_pixel_format(backbone: onnx.ModelProto, faces: Sequence[Pixels], device: Device) -> PixelFormat:
    """Return the format with which the model tells faces apart best. Each face shows another person.

    An ONNX file does not say which format it expects.
    """
    rng, faces = np.random.default_rng(0), faces[:TRIED_FACES]
    pixels = np.stack([*faces, *(copies.blurred(copies.retaken(face, rng), rng) for face in faces)])
    fast, same, found = faster(backbone), np.eye(len(faces), dtype=bool), dict[PixelFormat, float]()

    def measure(pixel_format: PixelFormat) -> float:
        originals, altered = np.split(unit(_features(fast, pixel_format, pixels, device)), 2)
        cosines = np.nan_to_num(originals @ altered.T)
        found[pixel_format] = round(Scores(cosines[same], cosines[~same]).separation(), 2)
        return found[pixel_format]

    def better(usual: PixelFormat, rare: PixelFormat) -> PixelFormat:
        return rare if measure(rare) > RARE_MARGIN * found[usual] else usual

    best = better("rgb-255" if measure("rgb-255") > measure("rgb") else "rgb", "rgb-1")
    best = better(best, BGR_OF[best])
    log.info("How well the model tells people apart, by pixel format: %s", found)
    return best
