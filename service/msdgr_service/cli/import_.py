"""`msdgr import`. It enrols many people through a running service, or syncs a gallery with a list."""

import json
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from msdgr.errors import SetupError
from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.notes import note_new_gallery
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
from msdgr_service.tools.staff_import.columns import Choices
from msdgr_service.tools.staff_import.dates import DateOrder
from msdgr_service.tools.staff_import.enrolling import Tally, enrol_all
from msdgr_service.tools.staff_import.guards import check_plan, overlooked_leavers, why_not_trusted
from msdgr_service.tools.staff_import.items import Refusal
from msdgr_service.tools.staff_import.people import status_word, yes_means_active
from msdgr_service.tools.staff_import.planning import Terms, make_plan
from msdgr_service.tools.staff_import.report import write_report
from msdgr_service.tools.staff_import.sheets import read_list
from msdgr_service.tools.staff_import.syncing import Outcome, Sync, read_gallery
from msdgr_service.tools.staff_import.target import Listing, Target

SOME_REFUSED = 1
NO_IMAGES_KEPT = (
    "Warning: this gallery keeps no images. To move it to a better pack later, you will need these very "
    "files, for msdgr reextract --from. Give --keep-images to store them, or --no-keep-images if you know."
)
NOT_TRUSTED = (
    "The list is not trusted, so it only takes access away. {} "
    "Check the export. If it is right, run the command again with --trust-list."
)


def import_images(
    context: typer.Context,
    source: Annotated[Path, typer.Argument(exists=True, metavar="FOLDER_OR_LIST")],
    url: Url = DEFAULT_URL,
    gallery: GalleryName = "default",
    modality: WhichModality = "face",
    dry_run: Annotated[bool, flag("dry-run", "Have the server check each image, and store nothing.")] = False,
    report: Annotated[
        Path, flag("report", "The CSV file that will list the refused rows and images.", dir_okay=False)
    ] = Path("msdgr-refused.csv"),
    jobs: Annotated[
        int, flag("jobs", "How many calls run at once. With 1, people are enrolled in order.", min=1, max=64)
    ] = 4,
    encoding: Encoding = "utf-8-sig",
    face: WhichFace = None,
    allow: Allow = None,
    as_json: AsJson = False,
    column: Columns = None,
    ignore_column: Annotated[
        list[str] | None,
        flag("ignore-column", "Do not import this column. You can repeat this flag.", metavar="HEADER"),
    ] = None,
    keep_column: Annotated[
        list[str] | None,
        flag("keep-column", "Store this column as metadata. You can repeat this flag.", metavar="HEADER"),
    ] = None,
    suspended_word: Annotated[
        list[str] | None,
        flag(
            "suspended-word",
            "A cell of the column suspended that bars its person. You can repeat this flag.",
            metavar="WORD",
        ),
    ] = None,
    active_word: Annotated[
        list[str] | None,
        flag("active-word", "A cell of that column that does not. You can repeat this flag.", metavar="WORD"),
    ] = None,
    confirm: Annotated[
        list[str] | None,
        flag(
            "confirm",
            "Accept this id's row although its face or name is another. It needs the scope force.",
            metavar="ID",
        ),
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
    erase_after: Annotated[
        int | None,
        flag(
            "erase-after",
            "With --sync: erase leavers this many days after they left.",
            min=1,
            max=36500,
            metavar="DAYS",
        ),
    ] = None,
    trust_list: Annotated[
        bool, flag("trust-list", "With --sync: give access even if a column seems to be emptied or shifted.")
    ] = False,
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
    """Enrol many people from a folder, a CSV file or an .xlsx file, or keep a gallery equal to a staff list.

    A folder has a folder for each person, or files that are named after people. A list has the
    column subject_id, and may have image, name, groups, valid_from, valid_until, erase_on and suspended.
    Other columns are stored only with --keep-column. A second run adds only what is new.

    The exit code is 1 if a row or an image was refused, 2 if the input cannot be read or too many people
    are missing from it, and 3 if the service or the key does not work.
    """
    with exit_codes(as_json):
        if report.resolve() == source.resolve() or not report.parent.is_dir():
            raise SetupError("--report must be in a folder that exists, and must not be the file to import.")
        terms = Terms(list_name, missing, erase_after, max_missing, trust_list, adopt, bool(keep_images))
        _check_terms(context, sync, terms)
        words = _status_words(suspended_word or [], active_word or [])
        choices = Choices.of(column or (), keep_column or (), ignore_column or ())
        items, notes = read_list(source, encoding, choices, yes_means_active(words))
        for note in notes:
            print(f"Note: {note}", file=sys.stderr)
        with calling(url, as_json, **WAIT_FOR_RATE_LIMITS) as client:
            options = {"face": face, "allow": allow or ()}
            confirmed = frozenset(unicodedata.normalize("NFC", each) for each in confirm or ())
            target = Target(client, gallery, modality, options, dry_run, jobs, _with_progress, confirmed)
            listing = target.check(items, date_order, words)
            if unknown := sorted(confirmed - listing.subject_ids):
                raise SetupError(f"--confirm: The list has no row that can be imported for {unknown[0]!r}.")
            facts, lines, added = (_sync if sync else _import)(target, listing, terms, report)
    if added and listing.keep_images is None:
        note_new_gallery(listing.gallery, dry_run)
    if added and keep_images is None and not listing.keep_images:
        print(NO_IMAGES_KEPT, file=sys.stderr)
    text = "Dry run, nothing stored: " * dry_run + "\n".join(lines)
    print(json.dumps(facts) if as_json else text)
    raise typer.Exit(SOME_REFUSED if facts["refused"] else 0)


def _check_terms(context: typer.Context, sync: bool, terms: Terms) -> None:
    only_for_sync = ("list_name", "missing", "erase_after", "max_missing", "trust_list", "adopt")
    if not sync and any(was_given(context, name) for name in only_for_sync):
        raise SetupError(
            "--list, --missing, --erase-after, --max-missing, --trust-list and --adopt need --sync."
        )
    if terms.erase_after and terms.missing == "erase":
        raise SetupError("--missing erase erases leavers at once. Give either it or --erase-after.")
    if not 0 <= terms.max_missing <= 100:
        raise SetupError("--max-missing must be a percentage from 0 to 100.")
    if not re.fullmatch(GALLERY_NAME, terms.list_name):
        raise SetupError(f"--list must be {PATTERNS_IN_WORDS[GALLERY_NAME]}.")


def _status_words(suspended: list[str], active: list[str]) -> dict[str, bool]:
    """Return, for each of the site's own words, whether it means that the person is suspended."""
    yes, no = ({status_word(each) for each in words} for words in (suspended, active))
    if yes & no or "" in yes | no:
        raise SetupError("A word must not be empty, or be both a --suspended-word and an --active-word.")
    return dict.fromkeys(yes, True) | dict.fromkeys(no, False)


# The results as JSON and as lines of text, and whether somebody was enrolled.
Results = tuple[dict[str, Any], Iterable[str], bool]


def _import(target: Target, listing: Listing, terms: Terms, report: Path) -> Results:
    tally = Tally()
    with _keeping_images(target, listing, terms), _reporting(report, tally.refusals):
        enrol_all(target, listing, tally)
    return summary.import_counts(tally), summary.import_lines(tally), bool(tally.added)


def _sync(target: Target, listing: Listing, terms: Terms, report: Path) -> Results:
    states = read_gallery(target)
    plan = make_plan(listing, states, terms)
    if not terms.trust_list and (doubt := why_not_trusted(plan, states, listing.dialect)):
        plan.distrust(doubt)
        print(NOT_TRUSTED.format(doubt), file=sys.stderr)
    check_plan(plan, listing, terms)
    if warning := overlooked_leavers(plan):
        print(warning, file=sys.stderr)
    if report.is_file() and not target.dry_run:
        _write(report, [])  # Last night's refusals must not pass for tonight's.
    sync = Sync(target, listing, terms, plan, Outcome())
    with _keeping_images(target, listing, terms), _reporting(report, sync.outcome.refusals):
        sync.run()
    return summary.sync_facts(sync), summary.sync_lines(sync), bool(sync.outcome.joined)


def _keeping_images(target: Target, listing: Listing, terms: Terms) -> AbstractContextManager[None]:
    return target.keeping_images(listing) if terms.keep_images else nullcontext()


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
