"""The second step: score a captured probe against one person, or against a whole gallery.

This step says who the probe looks like. It does not say who may pass: domain/who_may_pass.py does that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from msdgr.matching.cohort import Cohort
from msdgr.matching.graph import Stack
from msdgr.matching.learning import MOST_GAIN, match_with_learnt
from msdgr.matching.pooling import Probe
from msdgr.matching.search import SHORTLIST, Match, match_subjects
from msdgr.matching.shortlist import worth_comparing
from msdgr.matching.template import Template
from msdgr_service.common.trace import stage
from msdgr_service.domain.who_may_pass import Finding
from msdgr_service.server.decisions.capturing import Capture
from msdgr_service.server.index.follower import Indexes
from msdgr_service.server.index.members import Members
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Learnt, Subject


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
class Hit(Finding):
    """A subject that a search found, with what an answer and the audit trail say about them."""

    subject: Subject
    comparison: Comparison
    fapsm: float


def compare_with_person(
    capture: Capture,
    references: Sequence[Template],
    template_ids: Sequence[str] = (),
    cohort: Cohort | None = None,
    subject: Subject | None = None,
    learnt: Sequence[Learnt] = (),
) -> Comparison:
    """Compare the capture with one person. The arguments after `references` are for one who is enrolled."""
    learnt_templates = [each.template for each in learnt]
    with stage("match"):
        probe = pooled_frames(capture).against(cohort)
        match = match_with_learnt(probe, references, learnt_templates, subject and subject.id)
    ids, templates = [*template_ids, *(each.template_id for each in learnt)], [*references, *learnt_templates]
    return Comparison(
        capture, match, lambda: templates[match.reference], ids[match.reference] if ids else None
    )


def search_gallery(
    capture: Capture,
    gallery: Gallery,
    indexes: Indexes,
    threshold: float,
    at_least: int = 0,
    among: Members | None = None,
    with_learnt: bool = False,
) -> list[Hit]:
    """Return, in FAPSM's order, each subject who reaches the threshold, and the first `at_least` in any case.

    Subjects are shortlisted by their global features. Those who could match or be listed are then compared
    in full. With `among`, only those subjects are searched. `with_learnt` compares a subject's learnt
    templates too, if they could lift the subject to the threshold.
    """
    pack = capture.pack
    with stage("match"):
        probe = pooled_frames(capture)
    with stage("shortlist"):
        shortlist = indexes.shortlist(gallery, pack.modality, probe.vectors, max(SHORTLIST, at_least), among)
    lowest_score = threshold - (MOST_GAIN if with_learnt else 0)
    with stage("match"):
        subjects = worth_comparing(probe, shortlist.subjects, lowest_score, at_least)
    if not subjects:
        return []
    for compared in (subjects, list(shortlist.subjects)):
        with stage("read"):
            stored = indexes.template_cache.shortlisted(gallery, compared, pack.modality, shortlist.head)
            if not stored:
                return []
            stack = Stack.of_stored([each.stored for each in stored], pack.id)
            cohort = indexes.cohorts.of(gallery, pack.modality, among)
        with stage("match"):
            matches = match_subjects(probe.against(cohort), stack, (each.owner for each in stored))
        within_reach = matches.scores >= lowest_score
        # FAPSM's votes depend on who takes part. If they choose between two matches, the whole shortlist
        # does, so that the length of the list cannot change who is named.
        if within_reach.sum() < 2 or len(compared) == len(shortlist.subjects):
            break
    with stage("match"):
        # FAPSM always puts somebody first, so it only orders the subjects. The policy decides by scores.
        votes = matches.votes(pack.calibration.fapsm)
        order = np.argsort(-votes, kind="stable")

    def hit(number: int) -> Hit:
        match = matches.match(number)
        template = stored[match.reference]
        subject = template.subject()
        comparison = Comparison(
            capture, match, lambda: Template.from_bytes(template.stored), template.template_id
        )
        if with_learnt and within_reach[number] and (learnt := gallery.learnt.of([subject], pack.modality)):
            own = {
                each.template_id: Template.from_bytes(each.stored)
                for each in stored
                if each.owner == subject.id
            }
            comparison = compare_with_person(capture, list(own.values()), list(own), cohort, subject, learnt)
            match = comparison.match
        pools = [pool.frames for pool in probe.pools if set(pool.frames) & set(match.frames)]
        frames = frozenset().union(*pools)
        return Hit(subject.profile, match.score, threshold, frames, subject, comparison, float(votes[number]))

    wanted = within_reach[order] | (np.arange(len(order)) < at_least)
    hits = map(hit, order[wanted].tolist())
    return [each for place, each in enumerate(hits) if place < at_least or each.score >= threshold]


def pooled_frames(capture: Capture) -> Probe:
    """Sort the frames into pools, each of which shows one person."""
    pack, frames = capture.pack, [sample.views for sample in capture.samples]
    return Probe.of(frames, pack.extractor.manifest.layout, pack.calibration.pairs)
