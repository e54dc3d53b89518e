"""Compare today's answers with a release's.

What was stored must be the same, and so must each decision. A pack's detector and calibration may improve
under its id. So the global score may move a little, and other scores and thresholds are not compared.
"""

from unittest.mock import ANY

import pytest

GLOBAL_TOLERANCE = 0.06  # scores.global is a cosine
BOX_TOLERANCE = 10  # pixels; ORL's photos are 92×112
# Each of these may have any value of the same type.
IN_A_READ = {"detail", "silent"}
IN_A_DECISION = {
    "decision_id", "detail", "extrapolated", "quality", "liveness_detail", "liveness_score",
    "score", "face_score", "threshold", "graph", "shared", "fapsm",
}  # fmt: skip
OLD_DEFAULT_FPIR = 0.01


def same_global(score):
    return pytest.approx(score, abs=GLOBAL_TOLERANCE)


class Like:
    """Equal to any value of the same type."""

    def __init__(self, value):
        self.type = type(value)

    def __eq__(self, other):
        return type(other) is self.type

    def __repr__(self):
        return f"any {self.type.__name__}"


def released_fields(today, released):
    """Return `today` without the fields that were added after the release."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {name: released_fields(today[name], released[name]) for name in released if name in today}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return list(map(released_fields, today, released))
    return today


def expected_read(value, name=None):
    """Return what a read must answer today: the same, but for wording and what depends on the clock."""
    if isinstance(value, list):
        return list(map(expected_read, value))
    if isinstance(value, dict):
        expected = {name: expected_read(inner, name) for name, inner in value.items()}
        # Using a key changes its `last_seen`. A camera's must stay.
        return expected | {"last_seen": ANY} if {"last_seen", "scopes"} <= set(value) else expected
    return Like(value) if name in IN_A_READ else value


def expected_decision(value, name=None):
    """Return a released decision, with each value that may move replaced by its tolerance."""
    if value is None:
        return None
    if name == "box":
        return pytest.approx(value, abs=BOX_TOLERANCE)
    if name == "candidates":  # Strangers score near 0, so their order may change.
        return [expected_decision(each) if each["match"] else Like(each) for each in value]
    if isinstance(value, dict):
        expected = {name: expected_decision(inner, name) for name, inner in value.items()}
        if value.get("subject_id") == "two photos" and "reason" not in value:
            # 0.1.0, which gave no reasons, did not pool a subject's templates.
            return expected | {"scores": ANY, "template_id": ANY}
        return expected
    if name == "global":
        return same_global(value)
    return Like(value) if name in IN_A_DECISION or (name, value) == ("fpir", OLD_DEFAULT_FPIR) else value
