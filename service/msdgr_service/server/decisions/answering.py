"""The parts of an answer that /verify and /identify share."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from msdgr.matching.explanation import NodePair, explain
from msdgr_client.answers import Explanation, Scores, Verdict
from msdgr_service.common.trace import stage
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.domain.who_may_pass import Reason
from msdgr_service.server.audit.record import DecisionFacts, ProbeFacts
from msdgr_service.server.audit.snapshots import take_snapshots
from msdgr_service.server.decisions.comparing import Comparison
from msdgr_service.server.decisions.liveness import Checked
from msdgr_service.store.audit.trail import UNRECOGNISED
from msdgr_service.store.galleries.gallery import Gallery


class _Explanation(Explanation):
    """Keeps the matcher's own node pairs. Copying them into models would take longer than explaining."""

    node_pairs: list[NodePair]  # type: ignore[assignment]


def described_frame(key: Key, reason: Reason, comparison: Comparison | None) -> int:
    """Return the index of the sample that the answer's box, face count and quality describe.

    That is normally the one that matched best. But a key without `scores` must not learn which of a
    stranger's frames came closest, because it could then improve an attack step by step. It gets the
    first.
    """
    may_know = key.may(Scope.SCORES) or reason not in UNRECOGNISED
    return comparison.match.frame if comparison and may_know else 0


def probe_facts(checked: Checked, frame: int, images: Sequence[bytes]) -> ProbeFacts:
    """Describe one sample of the capture. `images` are those of its upload."""
    capture = checked.capture
    sample, position = capture.samples[frame], capture.positions[frame]
    return ProbeFacts(
        capture.pack,
        sample.quality,
        len(capture.samples),
        sample.face_count,
        sample.box,
        position,
        images[position],
        checked.verdict(frame),
        checked.threshold,
    )


def with_snapshots(decisions: Sequence[DecisionFacts], gallery: Gallery | None) -> list[DecisionFacts]:
    """Add to each decision a picture of its face, if the gallery keeps snapshots. All are about one image."""
    taken = take_snapshots(gallery, decisions[0].probe.image, [each.probe.box for each in decisions])
    return [replace(each, snapshot=snapshot) for each, snapshot in zip_longest(decisions, taken)]


def verdict_of(decision_id: str, decision: DecisionFacts) -> Verdict:
    """Return the fields that every key gets. The subject is named only if they may pass."""
    probe, match = decision.probe, decision.reason == Reason.MATCHED
    return Verdict(
        decision_id=decision_id,
        match=match,
        reason=decision.reason,
        subject_id=decision.compared[0].subject.profile.subject_id if match and decision.compared else None,
        box=probe.box,
        face_count=probe.face_count,
        frame=probe.frame,
        frames_used=probe.frames_used,
        live=probe.liveness.live if probe.liveness else None,
        liveness_cause=probe.liveness.cause if probe.liveness else None,
        liveness_detail=(probe.liveness.why or None) if probe.liveness else None,
    )


def raw_scores(comparison: Comparison) -> Scores:
    found, row = comparison.match.comparisons, comparison.match.row
    return {
        "global": float(found.global_score[row]),
        "shared": float(found.shared_score[row]),
        "graph": float(found.graph_score[row]),
    }


def explanation_of(comparison: Comparison) -> Explanation:
    extractor, match = comparison.capture.pack.extractor, comparison.match
    with stage("explain"):
        found = explain(
            match.comparisons,
            match.row,
            comparison.reference(),
            extractor.manifest.layout,
            extractor.locate,
            match.calibrate,
        )
    return _Explanation.model_validate(found)
