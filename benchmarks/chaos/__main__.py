"""Run doors and writes on local servers under faults, as docs/measurements/faults.md says.

The exit status is 1 after a wrong decision, a lost write, or a failed call or command of an admin.
"""

import argparse
import logging
import secrets
import signal
import sys
import tempfile
from pathlib import Path
from random import Random

from benchmarks.chaos.archive import make_archive
from benchmarks.chaos.faults import (
    GROUPS,
    ON_ANY_SITE,
    USUAL_OPEN_FILES,
    costly_images,
    open_files_limited,
    shuffled,
)
from benchmarks.chaos.report import write_tables
from benchmarks.chaos.sites import SITES, running_site
from benchmarks.chaos.trial import Plan, Result, log, run_trial


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sites", nargs="+", choices=SITES, default=list(SITES))
    parser.add_argument("--faults", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--seconds", type=float, default=2, help="how long each fault lasts")
    parser.add_argument("--quiet-seconds", type=float, default=12)
    parser.add_argument("--rate", type=float, default=20, help="calls from all doors in each second")
    parser.add_argument("--archive", type=int, default=1000, help="subjects in the large restore")
    parser.add_argument(
        "--page", type=Path, default=Path(__file__).parents[2] / "docs/measurements/faults.md"
    )
    options = parser.parse_args()
    if min(options.seconds, options.archive) <= 0 or min(options.quiet_seconds, options.rate) < 1:
        parser.error("--seconds and --archive must be over 0, and --quiet-seconds and --rate at least 1")
    if "sqlite" in options.sites and not ON_ANY_SITE.keys() & options.faults:
        parser.error("none of these faults applies to the site sqlite, so leave it out of --sites")
    return options


def run_sites(options: argparse.Namespace, folder: Path) -> dict[str, Result]:
    passphrase, results, archive = secrets.token_urlsafe(), {}, Path()
    if "backups" in options.faults:
        archive = make_archive(folder / "archive", options.archive, passphrase)
    if "images" in options.faults:
        costly_images()  # They are made now, so that making them does not slow the doors.
    plan = Plan(options.seed, options.quiet_seconds, options.seconds, options.rate, archive)
    for kind in dict.fromkeys(options.sites):
        log.info("Starting %s", SITES[kind])
        with open_files_limited(USUAL_OPEN_FILES), running_site(kind, folder / kind, passphrase) as site:
            faults = shuffled(site, options.faults, Random(f"{options.seed} {kind}"))
            results[SITES[kind]] = result = run_trial(site, faults, plan)
        for title, found in [("Wrong", result.wrong), ("Lost", result.lost), ("Failed", result.failed)]:
            for text in found:
                log.error("%s: %s", title, text)
    return results


def main() -> None:
    options = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped then too.
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as folder:
        results = run_sites(options, Path(folder))
    write_tables(options.page, results)
    sys.exit(any(each.wrong or each.lost or each.failed for each in results.values()))


if __name__ == "__main__":
    main()
