"""Tell the user about effects of a command that they may not expect."""

import sys
from collections.abc import Iterable
from contextlib import suppress

from msdgr_client import ApiError, Client


def note_new_gallery(name: str, dry_run: bool) -> None:
    done = "would be" if dry_run else "was"
    print(f"Note: The gallery {name} did not exist, and {done} created. Check its spelling.", file=sys.stderr)


def warn_if_a_sync_undoes(client: Client, subject_id: str, gallery: str, fields: Iterable[str]) -> None:
    """Warn if the fields that were just set belong to a staff list."""
    if not (fields := set(fields)):
        return
    with suppress(ApiError):  # The change is made, even if the key may not read the subject.
        subject = client.get_subject(subject_id, gallery=gallery)
        if at_risk := [name for name in subject.changed_by_hand if name in fields]:
            print(
                f"Warning: The staff list {subject.managed_by} manages this subject. If it has a column for "
                f"{' or '.join(at_risk)}, its next sync undoes this change, so change the list too. "
                "No sync lifts a suspension.",
                file=sys.stderr,
            )
