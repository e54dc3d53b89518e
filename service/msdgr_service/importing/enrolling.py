"""Subjects side by side, and each one's images in turn, so that a bad image loses no other."""

import queue
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from msdgr.capture.decoding import MAX_BYTES
from msdgr_client import BadInput, Client, Conflict
from msdgr_service.importing.items import Item, Refusal


@dataclass
class Tally:
    added: int = 0
    present: int = 0
    refusals: list[Refusal] = field(default_factory=list)


def _metadata(album: list[Item]) -> dict[str, str | list[str]] | None:
    """Where a subject's rows differ, all of their values are kept, as a list."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for item in album:
        for name, value in item.metadata.items() if not item.fault else ():
            values[name][value] = None
    return {name: list(each) if len(each) > 1 else next(iter(each)) for name, each in values.items()} or None


def _enrol(client: Client, item: Item, terms: Mapping[str, Any]) -> int | Refusal:
    if item.fault:
        return Refusal(item, "invalid_request", item.fault)
    try:
        item.subject_id.encode()
        if not item.image.is_file():
            return Refusal(
                item, "bad_image", "There is no such file. A CSV's paths start from its own folder."
            )
        if item.image.stat().st_size > MAX_BYTES:
            return Refusal(item, "too_large", "The image is over 20 MiB. Compress it or scale it down.")
        return client.enroll(item.subject_id, item.image, **terms).added
    except UnicodeError:
        return Refusal(item, "invalid_request", "The name is not UTF-8. Rename it.")
    except OSError as error:
        return Refusal(item, "bad_image", f"The file cannot be read: {error.strerror}.")
    except (BadInput, Conflict) as error:
        return Refusal(item, error.code, error.detail.removeprefix("image: "))


def enrol_all(
    client: Client, items: list[Item], terms: Mapping[str, Any], jobs: int, tally: Tally
) -> Iterator[None]:
    """Yields after each item. Trouble with the service or the key ends it."""
    albums = defaultdict(list)
    for item in items:
        albums[unicodedata.normalize("NFC", item.subject_id)].append(item)
    outcomes: queue.SimpleQueue[int | Refusal | Exception] = queue.SimpleQueue()

    def enrol_album(album: list[Item]) -> None:
        own = {**terms, "metadata": _metadata(album)}
        try:
            for item in album:
                outcomes.put(_enrol(client, item, own))
        except Exception as error:
            outcomes.put(error)

    pool = ThreadPoolExecutor(jobs)
    try:
        for album in albums.values():
            pool.submit(enrol_album, album)
        for _ in items:
            if isinstance(outcome := outcomes.get(), Exception):
                raise outcome
            if isinstance(outcome, Refusal):
                tally.refusals.append(outcome)
            else:
                tally.added, tally.present = tally.added + outcome, tally.present + 1 - outcome
            yield
    finally:
        pool.shutdown(cancel_futures=True)
