"""Checks that a captured face is live, before anybody is searched for.

Nothing here depends on who is enrolled, so the result tells a caller nothing about the gallery.

A frame counts as live only if three things are: the frame itself, most of the frames that show the same
person, and most of the call's frames. Under `require`, no other frame is matched. So a stranger's live
frames cannot lend their liveness to a photo of an employee.
"""

from dataclasses import dataclass
from typing import get_args

from msdgr.errors import Code, MsdgrError
from msdgr.packs.liveness import LivenessModel, LivenessResult
from msdgr_service.common.trace import stage
from msdgr_service.domain.galleries import LivenessMode
from msdgr_service.domain.keys import Key
from msdgr_service.server.decisions.capturing import Capture
from msdgr_service.server.decisions.comparing import pooled_frames
from msdgr_service.store.galleries.gallery import Gallery

AN_IRIS = LivenessResult(False, 0.0, "Liveness cannot be checked for an iris.")


@dataclass(frozen=True)
class Checked:
    """A capture after the check."""

    capture: Capture  # the frames that may be matched
    verdicts: list[LivenessResult] | None = None  # for each of those frames; None if liveness is off
    failed: bool = False  # Liveness is required, and no frame is live.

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


def check_liveness(model: LivenessModel, mode: LivenessMode, capture: Capture) -> Checked:
    """Check one person's frames. Under `require`, leave out those that are not live."""
    if mode == "off":
        return Checked(capture)
    if capture.pack.modality != "face":
        return Checked(capture, [AN_IRIS] * len(capture.samples), failed=mode == "require")
    with stage("liveness"):
        frames = model.score([sample.liveness_views for sample in capture.samples])
        verdicts = [whole := model.verdict(frames)] * len(frames)
        for pool in pooled_frames(capture).pools if whole.live else ():
            own = model.verdict([frames[at] for at in pool.frames])
            for at in pool.frames:
                verdicts[at] = min(whole, own, key=lambda verdict: verdict.score)
    if mode == "observe":
        return Checked(capture, verdicts)
    live = [at for at, frame in enumerate(frames) if verdicts[at].live and model.verdict([frame]).live]
    if not live:
        return Checked(capture, verdicts, failed=True)
    return Checked(capture.only(live), [verdicts[at] for at in live])
