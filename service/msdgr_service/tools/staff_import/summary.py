"""Describe what an import did, as text for people and as JSON for programs."""

from collections.abc import Iterator
from typing import Any

from msdgr_service.tools.staff_import.enrolling import Tally
from msdgr_service.tools.staff_import.items import Refusal
from msdgr_service.tools.staff_import.syncing import Sync

REFUSALS_SHOWN = 5


def refusal_lines(refusals: list[Refusal]) -> Iterator[str]:
    """Yield the first few refusals, so that a nightly job's log shows what kind of thing went wrong."""
    for each in refusals[:REFUSALS_SHOWN]:
        line = f" (line {each.item.line})" if each.item.line else ""
        yield f"Refused {each.item.subject_id[:80]!r}{line}: {each.reason}"


def import_counts(tally: Tally) -> dict[str, int]:
    """Return the counts of a plain import. The last two are there only if they are not 0."""
    rare = {"updated": tally.updated, "erasure_due": tally.due}
    counts = {"added": tally.added, "already_there": tally.present, "refused": len(tally.refusals)}
    return counts | {name: count for name, count in rare.items() if count}


def import_lines(tally: Tally) -> Iterator[str]:
    yield f"{tally.added} images added, {tally.present} already there, {len(tally.refusals)} refused."
    if tally.updated:
        yield f"{tally.updated} people were updated without an image."
    if tally.due:
        yield f"{tally.due} people were not enrolled, because their erase_on has come."


def sync_facts(sync: Sync) -> dict[str, Any]:
    outcome, plan = sync.outcome, sync.plan
    return {
        "joined": sorted(outcome.joined),
        "returned": sorted(outcome.returned),
        "changed": {name: sorted(fields) for name, fields in sorted(outcome.changed.items())},
        "left": sorted(outcome.left),
        "leavers_erased": sync.terms.missing == "erase" and plan.may_erase,
        "erased": sorted(outcome.erased),
        "overridden": {name: sorted(fields) for name, fields in sorted(outcome.overridden.items())},
        "doubt": plan.doubt,
        "other_face": sorted(outcome.other_face),
        "still_suspended": sorted(outcome.still_suspended),
        "erasure_due": sorted(plan.due),
        "unchanged": len(plan.unchanged),
        "unmanaged": len(plan.unmanaged),
        "refused": len(outcome.refusals),
    }


def sync_lines(sync: Sync) -> Iterator[str]:
    """Yield the counts, then a line of tab-separated cells for each person, and then any notes."""
    facts, terms, erased = sync_facts(sync), sync.terms, set(sync.outcome.erased)
    counts = [f"{len(facts[kind])} {kind}" for kind in ("joined", "returned", "changed", "left")]
    yield f"{', '.join(counts)}, {facts['unchanged']} unchanged, {facts['refused']} refused."
    yield from (f"{kind}\t{name}" for kind in ("joined", "returned") for name in facts[kind])
    yield from (f"changed\t{name}\t{', '.join(fields)}" for name, fields in facts["changed"].items())
    yield from (f"left\t{name}\t{'erased' if name in erased else 'suspended'}" for name in facts["left"])
    yield from (f"erased\t{name}\tleft earlier" for name in sorted(erased - {*facts["left"]}))
    for name, fields in facts["overridden"].items():
        yield f"check\t{name}\tthe list has undone an admin's change of {', '.join(fields)}"
    yield from (f"check\t{name}\tthe new photo does not match the old one" for name in facts["other_face"])
    yield from (f"check\t{name}\tan admin's suspension still holds" for name in facts["still_suspended"])
    yield from (f"skipped\t{name}\terase_on has come" for name in facts["erasure_due"])
    if (terms.missing == "erase" or terms.erase_after) and not sync.plan.may_erase:
        yield (
            "Nobody was erased, because somebody may be missing by mistake: the list is not trusted, "
            "a row has no usable subject_id, or no line break follows the last row."
        )
    if facts["unmanaged"]:
        yield f"{facts['unmanaged']} other subjects are on no list, and were not touched."
