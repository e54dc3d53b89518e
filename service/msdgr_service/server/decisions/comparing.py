"""The second step: score a captured probe against one person, or against a whole gallery.

This step says who the probe looks like. It does not say who may pass: policy.py does that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from msdgr.arrays import Floats
from msdgr.matching.graph import Stack
from msdgr.matching.pooling import Probe
from msdgr.matching.search import SHORTLIST, Match, match_person, match_subjects
from msdgr.matching.template import Template
from msdgr_service.common.trace import stage
from msdgr_service.server.decisions.capturing import Capture
from msdgr_service.server.index.follower import Indexes
from msdgr_service.server.index.members import Members
from msdgr_service.server.index.template_cache import TemplateCache
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Subject


@dataclass(frozen=True)
class Comparison:
    """The result of comparing a capture with one person's templates."""

    capture: Capture
    match: Match
    reference: Callable[[], Template]  # returns the template that is most like the probe
    template_id: str | None  # None if the reference is an image from the request

    @property
    def score(self) -> float:
        return self.match.score


@dataclass(frozen=True)
class Hit:
    """A subject that a search found."""

    subject: Subject
    comparison: Comparison
    fapsm: float
    frames: frozenset[int]  # the frames that gave the score, and the others that show the same person


@dataclass(frozen=True)
class Search:
    """The scores of a gallery's shortlist, in FAPSM's order."""

    searched: int = 0  # how many subjects the shortlist was chosen from
    scores: Floats = field(default_factory=lambda: np.zeros(0))
    hit: Callable[[int], Hit] | None = None  # decrypts the subject at a position in `scores`

    def hits(self, threshold: float, at_least: int = 0) -> list[Hit]:
        """Return every subject who reaches the threshold, and the first `at_least` whatever they score."""
        wanted = (self.scores >= threshold) | (np.arange(len(self.scores)) < at_least)
        return list(map(self.hit, np.flatnonzero(wanted).tolist())) if self.hit else []


def compare_with_person(
    capture: Capture, references: Sequence[Template], template_ids: Sequence[str] = ()
) -> Comparison:
    """Compare the capture with one person. `template_ids` are given if the references are enrolled."""
    with stage("match"):
        match = match_person(pooled_frames(capture), references)
    template_id = template_ids[match.reference] if template_ids else None
    return Comparison(capture, match, lambda: references[match.reference], template_id)


def search_gallery(
    capture: Capture,
    gallery: Gallery,
    indexes: Indexes,
    cache: TemplateCache | None,
    at_least: int = 0,
    among: Members | None = None,
) -> Search:
    """Shortlist subjects by their global features, then compare the capture with all of their templates.

    With `among`, only those subjects are searched. A transaction that writes must give no `cache`, because
    what it reads may never be committed.
    """
    pack = capture.pack
    with stage("match"):
        probe = pooled_frames(capture)
    with stage("shortlist"):
        shortlist = indexes.shortlist(gallery, pack.modality, probe.vectors, max(SHORTLIST, at_least), among)
    with stage("read"):
        if cache is None or not shortlist.subjects:
            stored = gallery.shortlisted(shortlist.subjects, pack.modality)
        else:
            stored = cache.shortlisted(gallery, shortlist.subjects, pack.modality, shortlist.head)
        if not stored:
            return Search(shortlist.gallery_size)
        stack = Stack.of_stored([each.stored for each in stored], pack.id)
    with stage("match"):
        matches = match_subjects(probe, stack, (each.owner for each in stored))
        votes = matches.votes(pack.calibration.fapsm)
        order = np.argsort(-votes, kind="stable")

    def hit(position: int) -> Hit:
        match = matches.match(number := int(order[position]))
        template = stored[match.reference]
        comparison = Comparison(
            capture, match, lambda: Template.from_bytes(template.stored), template.template_id
        )
        pools = [pool.frames for pool in probe.pools if set(pool.frames) & set(match.frames)]
        return Hit(template.subject(), comparison, float(votes[number]), frozenset().union(*pools))

    return Search(shortlist.gallery_size, matches.scores[order], hit)


def pooled_frames(capture: Capture) -> Probe:
    """Sort the frames into pools, each of which shows one person."""
    pack, frames = capture.pack, [sample.views for sample in capture.samples]
    return Probe.of(frames, pack.extractor.manifest.layout, pack.calibration.pairs)
