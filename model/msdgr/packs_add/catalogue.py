"""The open models that msdgr knows by name."""

from dataclasses import dataclass
from typing import Literal

# The order of a model's channels. Its values go from −1 to 1, or else from 0 to the number in the name.
PixelFormat = Literal["rgb", "rgb-255", "rgb-1", "bgr", "bgr-255", "bgr-1"]


@dataclass(frozen=True)
class Entry:
    """Where a model is on the Hugging Face Hub, what it takes, and under which terms it is offered."""

    name: str
    description: str
    address: str  # OWNER/REPOSITORY/FILE
    sha256: str
    licence: str
    commercial: bool  # whether that licence allows commercial use
    pixel_format: PixelFormat | None = None  # None for a detector


_INSIGHTFACE_TERMS = "non-commercial research only"
FACE_MODELS = (
    Entry(
        "sface",
        "SFace, a MobileNet, from OpenCV",
        "opencv/face_recognition_sface/face_recognition_sface_2021dec.onnx",
        "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
        "Apache-2.0",
        commercial=True,
        pixel_format="rgb-255",
    ),
    Entry(
        "auraface",
        "AuraFace, a ResNet-100, from fal",
        "fal/AuraFace-v1/glintr100.onnx",
        "a7933ea5330113b01c9b60351d8f4c33003f145d8470ac5f0e52ee2effe25c60",
        "Apache-2.0",
        commercial=True,
        pixel_format="rgb",
    ),
    Entry(
        "buffalo_s",
        "a MobileFaceNet, from InsightFace",
        "deepghs/insightface/buffalo_s/w600k_mbf.onnx",
        "9cc6e4a75f0e2bf0b1aed94578f144d15175f357bdc05e815e5c4a02b319eb4f",
        _INSIGHTFACE_TERMS,
        commercial=False,
        pixel_format="rgb",
    ),
    Entry(
        "buffalo_l",
        "a ResNet-50, from InsightFace",
        "public-data/insightface/models/buffalo_l/w600k_r50.onnx",
        "4c06341c33c2ca1f86781dab0e829f88ad5b64be9fba56e56bc9ebdefc619e43",
        _INSIGHTFACE_TERMS,
        commercial=False,
        pixel_format="rgb",
    ),
)
YUNET = Entry(
    "yunet",
    "YuNet, a face detector, from OpenCV",
    "opencv/face_detection_yunet/face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    "MIT",
    commercial=True,
)
CATALOGUE = (*FACE_MODELS, YUNET)
