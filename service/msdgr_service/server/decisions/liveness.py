"""Checks that a captured face is live, before anybody is searched for.

Nothing here depends on who is enrolled, so the result tells a caller nothing about the gallery.

A frame counts as live only if three things are: the frame itself, most of the frames that show the same
person, and most of the call's frames. Under `require`, no other frame is matched. So a stranger's live
frames cannot lend their liveness to a photo of an employee.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from msdgr.capture.face.liveness import WHY, Views
from msdgr.errors import Code, MsdgrError
from msdgr.packs.liveness import LivenessModel, LivenessResult
from msdgr_service.common.trace import stage
from msdgr_service.domain.camera_thresholds import CameraScores, Light
from msdgr_service.domain.galleries import LivenessMode
from msdgr_service.domain.keys import Key
from msdgr_service.server.decisions.capturing import Capture
from msdgr_service.server.decisions.comparing import pooled_frames
from msdgr_service.store.galleries.camera_scores import Setting
from msdgr_service.store.galleries.gallery import Gallery

AN_IRIS = LivenessResult(False, 0.0, "Liveness cannot be checked for an iris.")
SCENE_HIDDEN = LivenessResult(False, 0.0, WHY["scene"], "scene")
# It is night if the brightest twentieth of the face and its surroundings is below this level, of 255.
DIM_HIGHLIGHT = 100


@dataclass(frozen=True)
class Checked:
    """A capture after the check."""

    capture: Capture  # the frames that may be matched
    verdicts: list[LivenessResult] | None = None  # for each of those frames; None if liveness is off
    failed: bool = False  # Liveness is required, and no frame is live.
    threshold: float | None = None
    setting: Setting | None = None  # None without a camera

    def verdict(self, frame: int) -> LivenessResult | None:
        return self.verdicts[frame] if self.verdicts else None


def liveness_mode(
    requested: LivenessMode, key: Key, gallery: Gallery | None, modality: str, has_iris: bool
) -> LivenessMode:
    """Return the strictest of the request's, the key's and the gallery's modes."""
    modes = {
        "request": requested,
        "key": "off" if key.liveness_faces_only else key.liveness,
        "gallery": gallery.options.liveness if gallery else "off",
    }
    source = max(modes, key=lambda name: get_args(LivenessMode).index(modes[name]))
    if has_iris and modes[source] == "require":
        raise MsdgrError(
            Code.INVALID_REQUEST,
            f"The {source} has liveness set to require, but liveness cannot be checked for an iris. "
            f"Send only a face, or use a {source} that does not require it.",
        )
    return "require" if modality == "face" and key.liveness == "require" else modes[source]


def check_liveness(
    model: LivenessModel,
    mode: LivenessMode,
    capture: Capture,
    gallery: Gallery | None = None,
    camera: str | None = None,
    scene_hidden: bool = False,
) -> Checked:
    """Check one person's frames, at the camera's threshold. Under `require`, leave out those that fail."""
    if mode == "off":
        return Checked(capture)
    if capture.pack.modality != "face":
        return Checked(capture, [AN_IRIS] * len(capture.samples), failed=mode == "require")
    if scene_hidden:
        return Checked(capture, [SCENE_HIDDEN] * len(capture.samples), failed=mode == "require")
    with stage("liveness"):
        views = [sample.liveness_views for sample in capture.samples]
        frames, threshold, setting = model.score(views), model.manifest.threshold, None
        if gallery and camera:
            setting = Setting.of(camera, _light(views), model)
            threshold = gallery.cameras.of(camera).get(setting, CameraScores()).threshold(threshold)
        verdicts = [whole := model.verdict(frames, threshold)] * len(frames)
        for pool in pooled_frames(capture).pools if whole.live else ():
            own = model.verdict([frames[at] for at in pool.frames], threshold)
            for at in pool.frames:
                verdicts[at] = min(whole, own, key=lambda verdict: verdict.score)
    checked = Checked(capture, verdicts, threshold=threshold, setting=setting)
    if mode == "observe":
        return checked
    live = [
        at for at, frame in enumerate(frames) if verdicts[at].live and model.verdict([frame], threshold).live
    ]
    if not live:
        return replace(checked, failed=True)
    return replace(checked, capture=capture.only(live), verdicts=[verdicts[at] for at in live])


def _light(frames: Sequence[Views | None]) -> Light:
    """Return night if most frames are dim or infrared. The clock would say little about a camera's light."""
    at_night = sum(
        views.lacks == "colour" or np.quantile(views.pixels[:, ::4, ::4].max(-1), 0.95) < DIM_HIGHLIGHT
        for views in frames
        if views
    )
    return "night" if 2 * at_night > len(frames) else "day"
