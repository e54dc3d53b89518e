"""`msdgr subjects`. It calls a running service."""

from typing import Annotated, Literal

import typer

from msdgr_client import Concern, Subject
from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.notes import warn_if_a_sync_undoes
from msdgr_service.cli.common.options import (
    AsJson,
    EraseOn,
    GalleryName,
    IfVersion,
    Limit,
    Metadata,
    ModalityFilter,
    SubjectGroups,
    Url,
    ValidFrom,
    ValidUntil,
    flag,
)
from msdgr_service.cli.common.outcomes import WAIT_FOR_RATE_LIMITS, calling
from msdgr_service.cli.common.printing import all_pages, print_answer, print_list

app = typer.Typer(help="List, show, change and erase the subjects of a gallery.", no_args_is_help=True)

Status = Literal["active", "suspended", "expired", "not_yet_valid", "erasure_due"]


def _cells(subject: Subject) -> list[object]:
    status = "suspended" if subject.suspended else "locked" if subject.locked_until else None
    if status is None and subject.status != "active":
        status = subject.status
    return [subject.subject_id, len(subject.templates), status]


@app.command("list")
def list_subjects(
    gallery: GalleryName = "default",
    modality: ModalityFilter = None,
    search: Annotated[
        str | None,
        flag("search", "Text to find in ids, groups and metadata, whatever its case and accents."),
    ] = None,
    group: Annotated[str | None, flag("group", "List only the members of this group.")] = None,
    status: Annotated[Status | None, flag("status", "List only the subjects with this status.")] = None,
    has_status: Annotated[
        Status | None, flag("has-status", "Like --status, but also if another status comes first.")
    ] = None,
    limit: Limit = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List each subject's id, their number of templates, and why they may not pass, if there is a reason."""
    with calling(url, as_json, **WAIT_FOR_RATE_LIMITS) as client:
        found = all_pages(
            client.list_subjects,
            "subjects",
            limit,
            gallery=gallery,
            modality=modality,
            q=search,
            group=group,
            status=status,
            has_status=has_status,
        )
        print_list("subjects", found, as_json, _cells)


@app.command("groups")
def list_groups(gallery: GalleryName = "default", url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List each group's name and its number of subjects."""
    with calling(url, as_json) as client:
        found = client.list_groups(gallery=gallery).groups
    print_list("groups", found, as_json, lambda group: [group.name, group.subjects])


@app.command()
def attention(
    kind: Literal["poor_photos", "often_refused", "same_face"],
    gallery: GalleryName = "default",
    limit: Limit = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List who needs attention, with their best quality, their number of refusals, or whom they match."""

    def cells(each: Concern) -> list[object]:
        return [each.subject.subject_id, each.same_face_as or each.refusals or each.quality]

    with calling(url, as_json, **WAIT_FOR_RATE_LIMITS) as client:
        found = all_pages(client.list_attention, "concerns", limit, gallery=gallery, kind=kind)
        print_list("concerns", found, as_json, cells)


@app.command()
def show(
    subject_id: str,
    gallery: GalleryName = "default",
    modality: ModalityFilter = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show a subject, with their metadata and the facts about their templates."""
    with calling(url, as_json) as client:
        print_answer(client.get_subject(subject_id, gallery=gallery, modality=modality), as_json)


@app.command()
def update(
    subject_id: str,
    metadata: Metadata = None,
    suspended: Annotated[bool | None, flag("suspend/reinstate", "A suspended subject never matches.")] = None,
    groups: SubjectGroups = None,
    valid_from: ValidFrom = None,
    valid_until: ValidUntil = None,
    erase_on: EraseOn = None,
    unlock: Annotated[bool, flag("unlock", "End a lockout after failed verifications.")] = False,
    if_version: IfVersion = None,
    gallery: GalleryName = "default",
    url: Url = DEFAULT_URL,
) -> None:
    """Change a subject. What you leave out stays as it is. To clear a date or the groups, give ""."""
    with calling(url) as client:
        client.update_subject(
            subject_id, gallery=gallery, metadata=metadata, suspended=suspended,
            groups=groups, valid_from=valid_from, valid_until=valid_until, erase_on=erase_on, unlock=unlock,
            if_version=if_version,
        )  # fmt: skip
        fields = {
            "groups": groups,
            "valid_from": valid_from,
            "valid_until": valid_until,
            "erase_on": erase_on,
        }
        warn_if_a_sync_undoes(
            client, subject_id, gallery, (name for name in fields if fields[name] is not None)
        )


@app.command()
def delete(subject_id: str, gallery: GalleryName = "default", url: Url = DEFAULT_URL) -> None:
    """Erase a subject from one gallery, with all of their templates. This cannot be undone."""
    with calling(url) as client:
        client.delete_subject(subject_id, gallery=gallery)
