"""`msdgr import`. It enrols many people through a running service, or syncs a gallery with a list."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from msdgr.errors import SetupError
from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.options import (
    Allow,
    AsJson,
    Columns,
    Encoding,
    GalleryName,
    Url,
    WhichFace,
    WhichModality,
    flag,
    was_given,
)
from msdgr_service.cli.common.outcomes import WAIT_FOR_RATE_LIMITS, calling, exit_codes
from msdgr_service.schemas.fields import GALLERY_NAME, PATTERNS_IN_WORDS
from msdgr_service.tools.staff_import import summary
from msdgr_service.tools.staff_import.dates import DateOrder
from msdgr_service.tools.staff_import.enrolling import Tally, enrol_all
from msdgr_service.tools.staff_import.guards import check_plan, overlooked_leavers
from msdgr_service.tools.staff_import.items import Refusal
from msdgr_service.tools.staff_import.planning import Terms, make_plan
from msdgr_service.tools.staff_import.report import read_fingerprints, write_report
from msdgr_service.tools.staff_import.sheets import misnamed_columns, read_source
from msdgr_service.tools.staff_import.syncing import Outcome, Sync, read_gallery
from msdgr_service.tools.staff_import.target import Listing, Target

SOME_REFUSED = 1
NO_IMAGES_KEPT = (
    "Warning: this gallery keeps no images. To move it to a better pack later, you will need these very "
    "files, for msdgr reextract --from. Give --keep-images to store them, or --no-keep-images if you know."
)
MISNAMED = (
    "Warning: {field!r} is stored as metadata, and does not affect who may pass. "
    "If it is meant as {meant}, give --column {meant}=HEADER."
)


def import_images(
    context: typer.Context,
    source: Annotated[Path, typer.Argument(exists=True, metavar="FOLDER_OR_CSV")],
    url: Url = DEFAULT_URL,
    gallery: GalleryName = "default",
    modality: WhichModality = "face",
    dry_run: Annotated[bool, flag("dry-run", "Have the server check each image, and store nothing.")] = False,
    report: Annotated[
        Path, flag("report", "The CSV file that will list the refused rows and images.", dir_okay=False)
    ] = Path("msdgr-refused.csv"),
    jobs: Annotated[int, flag("jobs", "How many subjects are enrolled at the same time.", min=1, max=64)] = 4,
    encoding: Encoding = "utf-8-sig",
    face: WhichFace = None,
    allow: Allow = None,
    as_json: AsJson = False,
    column: Columns = None,
    ignore_column: Annotated[
        list[str] | None,
        flag("ignore-column", "Do not import this column. You can repeat this flag.", metavar="HEADER"),
    ] = None,
    date_order: Annotated[
        DateOrder | None, flag("date-order", "The order of day, month and year in dates such as 03/04/2027.")
    ] = None,
    keep_images: Annotated[
        bool | None,
        flag(
            "keep-images/no-keep-images",
            "Make the gallery keep its images, encrypted. --no-keep-images only turns off the warning.",
        ),
    ] = None,
    sync: Annotated[
        bool,
        flag("sync", "Make the gallery agree with the list: also replace photos and remove leavers."),
    ] = False,
    list_name: Annotated[
        str, flag("list", "With --sync: the list's name, if the gallery has several lists.")
    ] = "default",
    missing: Annotated[
        Literal["suspend", "erase"], flag("missing", "With --sync: what is done to leavers.")
    ] = "suspend",
    max_missing: Annotated[
        float,
        flag(
            "max-missing",
            "With --sync: change nothing if more than this share of the list's people would go.",
            metavar="PERCENT",
        ),
    ] = 10,
    adopt: Annotated[
        Literal["listed", "all"] | None,
        flag(
            "adopt",
            "With --sync: take over the subjects whom no list manages, either those whose id is on the list, "
            "or all of them. With all, the others are leavers, except visitors who have an end date.",
        ),
    ] = None,
) -> None:
    """Enrol many people from a folder or a CSV file, or keep a gallery equal to a staff list.

    A folder has a folder for each person, or files that are named after people. A CSV file has the
    column subject_id, and may have image, groups, valid_from, valid_until, erase_on and suspended.
    Its other columns become metadata. A second run adds only what is new.

    The exit code is 1 if a row or an image was refused, 2 if the input cannot be read or too many people
    are missing from it, and 3 if the service or the key does not work.
    """
    with exit_codes(as_json):
        if report.resolve() == source.resolve() or not report.parent.is_dir():
            raise SetupError("--report must be in a folder that exists, and must not be the file to import.")
        terms = Terms(list_name, missing, max_missing, adopt, bool(keep_images))
        _check_terms(context, sync, terms)
        items = read_source(source, encoding, column or (), ignore_column or ())
        for field, meant in misnamed_columns(items).items():
            print(MISNAMED.format(field=field, meant=meant), file=sys.stderr)
        with calling(url, as_json, **WAIT_FOR_RATE_LIMITS) as client:
            options = {"face": face, "allow": allow or ()}
            target = Target(client, gallery, modality, options, dry_run, jobs, _with_progress)
            listing = target.check(items, date_order)
            facts, lines, added = (_sync if sync else _import)(target, listing, terms, report)
    if added and keep_images is None and not listing.keep_images:
        print(NO_IMAGES_KEPT, file=sys.stderr)
    text = "Dry run, nothing stored: " * dry_run + "\n".join(lines)
    print(json.dumps(facts) if as_json else text)
    raise typer.Exit(SOME_REFUSED if facts["refused"] else 0)


def _check_terms(context: typer.Context, sync: bool, terms: Terms) -> None:
    if not sync and any(
        was_given(context, name) for name in ("list_name", "missing", "max_missing", "adopt")
    ):
        raise SetupError("--list, --missing, --max-missing and --adopt need --sync.")
    if not 0 <= terms.max_missing <= 100:
        raise SetupError("--max-missing must be a percentage from 0 to 100.")
    if not re.fullmatch(GALLERY_NAME, terms.list_name):
        raise SetupError(f"--list must be {PATTERNS_IN_WORDS[GALLERY_NAME]}.")


# The results as JSON and as lines of text, and whether somebody was enrolled.
Results = tuple[dict[str, Any], Iterable[str], bool]


def _import(target: Target, listing: Listing, terms: Terms, report: Path) -> Results:
    if terms.keep_images:
        target.keep_images(listing)
    tally = Tally()
    with _reporting(report, tally.refusals):
        enrol_all(target, listing, tally)
    return summary.import_counts(tally), summary.import_lines(tally), bool(tally.added)


def _sync(target: Target, listing: Listing, terms: Terms, report: Path) -> Results:
    states, earlier = read_gallery(target), read_fingerprints(report)
    plan = make_plan(listing, states, terms)
    check_plan(plan, listing, terms)
    if warning := overlooked_leavers(plan):
        print(warning, file=sys.stderr)
    if terms.keep_images:
        target.keep_images(listing)
    if report.is_file() and not target.dry_run:
        _write(report, [])  # Last night's refusals must not pass for tonight's.
    sync = Sync(target, listing, terms, plan, Outcome())
    with _reporting(report, sync.outcome.refusals):
        sync.run(states, earlier)
    return summary.sync_facts(sync), summary.sync_lines(sync), bool(sync.outcome.joined)


@contextmanager
def _reporting(report: Path, refusals: list[Refusal]) -> Iterator[None]:
    """Write the refusals that the block adds to the list, even if it fails."""
    try:
        yield
    finally:
        if refusals:
            print(*summary.refusal_lines(refusals), sep="\n", file=sys.stderr)
            _write(report, refusals)


def _write(report: Path, refusals: list[Refusal]) -> None:
    """Write the report. If that fails, as when a spreadsheet has the file open, the import goes on."""
    try:
        write_report(report, refusals)
    except OSError as error:
        print(f"Warning: {report} cannot be written: {error.strerror}. Give --report.", file=sys.stderr)
    else:
        if refusals:
            print(f"{report} lists all that was refused, with the reasons.", file=sys.stderr)


def _with_progress(description: str, results: Iterable[None], total: int) -> Iterator[None]:
    """Show a bar on a terminal. Elsewhere, print a line after every hundred people."""
    console, columns = Console(stderr=True), (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        for done, result in enumerate(bar.track(results, total, description=description), 1):
            if done % 100 == 0 and not console.is_terminal:
                print(f"{done} of {total}", file=sys.stderr)
            yield result
