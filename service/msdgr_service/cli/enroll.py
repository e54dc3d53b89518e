"""`msdgr enroll`. It calls a running service."""

from typing import Annotated, Literal

from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.notes import note_new_gallery, warn_if_a_sync_undoes
from msdgr_service.cli.common.options import (
    Allow,
    AsJson,
    EraseOn,
    GalleryName,
    ImageFiles,
    Metadata,
    SubjectGroups,
    Url,
    ValidFrom,
    ValidUntil,
    WhichFace,
    WhichModality,
    flag,
)
from msdgr_service.cli.common.outcomes import calling


def enroll(
    subject_id: str,
    images: ImageFiles,
    metadata: Metadata = None,
    mode: Annotated[
        Literal["add", "create", "replace"],
        flag("mode", "If the subject exists: add to their templates, refuse (create), or replace them."),
    ] = "add",
    face: WhichFace = None,
    allow: Allow = None,
    force: Annotated[bool, flag("force", "Skip all three checks that --allow can skip.")] = False,
    groups: SubjectGroups = None,
    valid_from: ValidFrom = None,
    valid_until: ValidUntil = None,
    erase_on: EraseOn = None,
    dry_run: Annotated[bool, flag("dry-run", "Check the images, and store nothing.")] = False,
    idempotency_key: Annotated[
        str | None, flag("idempotency-key", "A repeat with the same value changes nothing more.")
    ] = None,
    gallery: GalleryName = "default",
    modality: WhichModality = "face",
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Enrol images of one subject.

    The exit code is 2 if the input is refused, and 3 if the service or the key does not work.
    """
    with calling(url, as_json) as client:
        before = client.check_import([], gallery=gallery)
        made = client.enroll(
            subject_id, *images, gallery=gallery, modality=modality, metadata=metadata, face=face, mode=mode,
            allow=allow or (), force=force, valid_until=valid_until, erase_on=erase_on, dry_run=dry_run,
            groups=groups or (), valid_from=valid_from, idempotency_key=idempotency_key,
        )  # fmt: skip
        fields = {
            "groups": groups,
            "valid_from": valid_from,
            "valid_until": valid_until,
            "erase_on": erase_on,
        }
        warn_if_a_sync_undoes(client, subject_id, gallery, (name for name in fields if fields[name]))
    if before.keep_images is None:
        note_new_gallery(before.gallery, dry_run)
    if as_json:
        print(made.model_dump_json())
    elif dry_run:
        print(f"{made.subject_id} can be enrolled. This was a dry run, so nothing was stored.")
    else:
        qualities = ", ".join(f"{each.quality:.2f}" for each in made.templates)
        print(f"enrolled {made.subject_id} (quality {qualities})")
