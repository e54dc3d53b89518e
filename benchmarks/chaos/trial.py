"""One site's trial: a quiet time, then each fault in turn, and then a search for lost writes."""

import logging
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from threading import Event

from benchmarks.chaos.doors import Attempt, missing_from_audit, run_doors
from benchmarks.chaos.faults import Fault, Target
from benchmarks.chaos.history import Subject
from benchmarks.chaos.sites import GALLERY, Http, Site, empty_site
from benchmarks.chaos.writes import Writer, differences
from tests.service.clients import Refused

log = logging.getLogger("chaos")
SUBJECTS, WRITERS, DOORS = 12, 4, 4
# Doors show the enrolled photos themselves, at this rate. So a wrong decision is the service's error,
# and not the network's.
STRICT_RATE = 1e-6
WARM_UP_SECONDS, RECOVERY_SECONDS = 1, 1
QUIET = "quiet"


@dataclass(frozen=True)
class Plan:
    seed: int
    quiet_seconds: float
    fault_seconds: float
    rate: float
    archive: Path


@dataclass
class Result:
    attempts: list[Attempt] = field(default_factory=list)
    # The calls of each period, without those whose own server or whose database was down.
    timed: dict[str, list[Attempt]] = field(default_factory=dict)
    writes: int = 0
    undone: int = 0  # the writes that were refused or rolled back on purpose
    wrong: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)  # an admin's calls and commands that failed


def run_trial(site: Site, faults: list[Fault], plan: Plan) -> Result:
    rng, stop, result = Random(plan.seed), Event(), Result()
    subjects = [
        Subject(f"s{n}", (2 * n + 1, 2 * n + 2), permanent=n < SUBJECTS // 2) for n in range(SUBJECTS)
    ]
    admin = Http(site.services[0], GALLERY)
    admin.call("CreateGallery", fmr=STRICT_RATE, fpir=STRICT_RATE)
    keys = [admin.holder("match").key for _ in range(DOORS)]
    writers = [Writer(site, subjects[n::WRITERS], Random(rng.random())) for n in range(WRITERS)]
    for writer in writers:
        writer.enrol_all()
    with ThreadPoolExecutor(WRITERS + 1) as pool:
        doors = pool.submit(run_doors, site, keys, subjects, plan.rate, Random(rng.random()), stop)
        writing = [pool.submit(writer.run, stop) for writer in writers]
        try:
            periods = _inject(site, faults, plan, rng, result.failed)
        finally:
            stop.set()
    result.attempts = doors.result()
    result.failed += [f"a write: {each.exception()!r}" for each in writing if each.exception()]
    up = [each for each in result.attempts if not site.was_down(each.service, each.due, each.ended)]
    for name, (start, end) in periods.items():
        result.timed[name] = [each for each in up if start <= each.due < end]
    result.writes = sum(len(subject.writes) - 1 for subject in subjects)
    result.undone = sum(writer.undone for writer in writers)
    result.wrong = [_described(each) for each in result.attempts if each.is_wrong]
    result.lost = [text for writer in writers for text in writer.lost]
    result.lost += missing_from_audit(Http(site.services[0], GALLERY), result.attempts)
    for service in site.services:
        result.lost += differences(Http(service, GALLERY), subjects)
    with _noting_failure("restoring into a new database", result.failed):
        result.lost += [f"in a new database, {text}" for text in _lost_by_exports(site, subjects)]
    return result


@contextmanager
def _noting_failure(name: str, failed: list[str]) -> Iterator[None]:
    """End the block at a call or a command that fails, and add the reason to `failed`."""
    try:
        yield
    except Refused as error:
        failed.append(f"{name}: {error.code}: {error.detail}")
    except subprocess.SubprocessError as error:
        failed.append(f"{name}: {error} {error.stderr}")


def _inject(
    site: Site, faults: list[Fault], plan: Plan, rng: Random, failed: list[str]
) -> dict[str, tuple[float, float]]:
    """Wait quietly, and then cause each fault. Return when each of these periods started and ended."""
    time.sleep(WARM_UP_SECONDS)
    start = time.monotonic()
    time.sleep(plan.quiet_seconds)
    periods = {QUIET: (start, time.monotonic())}
    for fault in faults:
        name, start = fault.__name__, time.monotonic()
        log.info("Fault: %s", name)
        with _noting_failure(name, failed):
            fault(Target(site, rng.randrange(len(site.services)), plan.fault_seconds, plan.archive))
        time.sleep(RECOVERY_SECONDS)
        periods[name] = start, time.monotonic()
    return periods


def _lost_by_exports(site: Site, subjects: list[Subject]) -> list[str]:
    """If the site was exported, export it again, and check a new database that is made from both files."""
    if not (site.folder / "earlier.msdgr").exists():
        return []
    site.run("export", site.folder / "later.msdgr")
    with empty_site(site.folder / "restored", site.variables["MSDGR_EXPORT_PASSPHRASE"]) as restored:
        for name in ("earlier.msdgr", "later.msdgr"):
            restored.run("restore", site.folder / name)
        return differences(Http(restored.start_service(), GALLERY), subjects)


def _described(attempt: Attempt) -> str:
    states = attempt.subject.states_between(attempt.sent, attempt.ended)
    return (
        f"{attempt.call} of person {attempt.person} let in {attempt.admitted or 'nobody'}, "
        f"while {attempt.subject.name} was {' or '.join(map(str, states))}"
    )
