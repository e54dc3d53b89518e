"""The faults. Each is a function that causes one, keeps it up for a while, and then ends it."""

import itertools
import resource
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

import grpc
from PIL import Image

from benchmarks.chaos.sites import GALLERY, Http, Site
from benchmarks.chaos.writes import photo
from examples.local_service import Service
from examples.orl import encoded
from msdgr_service.common.settings import Settings
from msdgr_service.grpc import matcher_pb2 as pb
from tests.costly_images import COSTLY, FULL_SIZE
from tests.service.clients import outcome
from tests.service.servers import eventually, frozen
from tests.service.stalling import gallery_locked, open_call, stalled_upload
from tests.support import astronaut

STALLED_CALLS, SILENT_CONNECTIONS, IDLE_STREAMS, FRAME_BYTES = 160, 1050, 12, 60 * 2**20
SENDERS, MOST_CALLS = 4, 500
USUAL_OPEN_FILES = 1024
ARCHIVE_GALLERY = "default"
VISITOR = 30  # No door sees this person.


@dataclass(frozen=True)
class Target:
    site: Site
    place: int  # which of the site's servers the fault is aimed at
    seconds: float
    archive: Path  # an export of a large gallery

    @property
    def service(self) -> Service:
        return self.site.services[self.place]

    @property
    def admin(self) -> Http:
        return Http(self.service, GALLERY)

    @contextmanager
    def own_key(self) -> Iterator[tuple[Http, ExitStack]]:
        """Yield a client with a new key, and a stack for its calls. The key is revoked before they end."""
        with ExitStack() as calls:
            client = self.admin.holder("match")
            yield client, calls
            self.admin.call("RevokeKey", key_id=client.key_id)


Fault = Callable[[Target], None]


@contextmanager
def open_files_limited(most: int) -> Iterator[None]:
    """Set how many files this process may open. Processes that it starts in the block keep that limit."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


@cache
def costly_images() -> list[bytes]:
    """Return small files that are costly to decode, and a real photo of 50 megapixels."""
    largest = encoded(astronaut().resize(FULL_SIZE, Image.Resampling.NEAREST), "JPEG", progressive=True)
    return [largest, *(make() for make, _ in COSTLY.values())]


def _keep_sending(target: Target, images: list[bytes]) -> None:
    """Send these images in turn from several threads, each as soon as the last is answered."""
    deadline, turns = time.monotonic() + target.seconds, itertools.islice(itertools.cycle(images), MOST_CALLS)

    def send(image: bytes) -> None:
        if time.monotonic() < deadline:
            outcome(client.identify, image)

    with target.own_key() as (client, _), ThreadPoolExecutor(SENDERS) as pool:
        list(pool.map(send, turns))


def hard_images(target: Target) -> None:
    _keep_sending(target, costly_images())


def busy_client(target: Target) -> None:
    _keep_sending(target, [photo(VISITOR)])


def stalled_uploads(target: Target) -> None:
    with target.own_key() as (client, calls):
        for _ in range(STALLED_CALLS):
            calls.enter_context(stalled_upload(client))
        time.sleep(target.seconds)


def stalled_grpc_calls(target: Target) -> None:
    with target.own_key() as (client, calls):
        for _ in range(STALLED_CALLS):
            calls.enter_context(open_call(client, "Verify"))
        time.sleep(target.seconds)


def silent_connections(target: Target) -> None:
    ports = target.service.rest.base_url.port, int(target.service.grpc_address.rpartition(":")[2])
    with open_files_limited(USUAL_OPEN_FILES + len(ports) * SILENT_CONNECTIONS), ExitStack() as stack:
        for port in ports * SILENT_CONNECTIONS:
            connection = stack.enter_context(socket.socket())
            connection.setblocking(False)
            connection.connect_ex(("127.0.0.1", port))
        time.sleep(target.seconds)


def idle_streams(target: Target) -> None:
    frame = pb.IdentifyStreamRequest(gallery=GALLERY, image=bytes(FRAME_BYTES)).SerializeToString()
    with target.own_key() as (client, calls):
        for number in range(Settings().streams):
            send, replies = calls.enter_context(open_call(client, "IdentifyStream"))
            if number < IDLE_STREAMS:
                send(frame)
                with suppress(grpc.RpcError):  # The server may refuse the stream.
                    next(replies)
        time.sleep(target.seconds)


def killed_server(target: Target) -> None:
    with target.site.outage(target.service):
        target.service.process.kill()
        target.service.process.wait()
        target.site.services[target.place] = target.site.start_service()
    time.sleep(target.seconds)


def frozen_replica(target: Target) -> None:
    """Freeze a replica while it has the gallery's lock, for longer than PostgreSQL lets it keep the lock."""
    site = target.site

    def enrol(service: Service) -> None:
        outcome(Http(service, GALLERY).enroll, "visitor", photo(VISITOR), force=True)

    with ThreadPoolExecutor(SENDERS + 1) as pool, site.outage(target.service), ExitStack() as freeze:
        with gallery_locked(site.variables["MSDGR_DATABASE_URL"], GALLERY) as waiting:
            pool.submit(enrol, target.service)
            eventually(waiting)
            time.sleep(0.5)  # The write that was seen waiting may have been another one.
            freeze.enter_context(frozen(target.service.process.pid))
        for _ in range(SENDERS):
            pool.submit(enrol, site.in_service()[0])
        time.sleep(Settings().lock_seconds + target.seconds / 2)


def hung_redis(target: Target) -> None:
    with frozen(target.site.redis.process.pid):
        time.sleep(target.seconds)


def restarted_redis(target: Target) -> None:
    target.site.redis.kill()
    time.sleep(target.seconds / 2)
    target.site.redis.start()
    time.sleep(target.seconds / 2)


def crashed_postgresql(target: Target) -> None:
    with target.site.outage(None):
        target.site.postgres.crash()
        target.site.postgres.start()
    time.sleep(target.seconds)


def large_restore(target: Target) -> None:
    target.site.run("restore", target.archive, "--without-erasures")


def export(target: Target) -> None:
    target.site.run("export", target.site.folder / "earlier.msdgr")


def deleted_gallery(target: Target) -> None:
    Http(target.service, ARCHIVE_GALLERY).call("DeleteGallery", erase_subjects=True)


def old_restore(target: Target) -> None:
    """Restore the export that was made earlier. This must undo none of the writes since."""
    target.site.run("restore", target.site.folder / "earlier.msdgr")


# The faults of a group follow each other, because each needs what the one before has left.
ON_ANY_SITE: dict[str, list[Fault]] = {
    "images": [hard_images],
    "busy": [busy_client],
    "uploads": [stalled_uploads, stalled_grpc_calls],
    "connections": [silent_connections],
    "streams": [idle_streams],
    "kill": [killed_server],
    "backups": [large_restore, export, deleted_gallery, old_restore],
}
GROUPS = ON_ANY_SITE | {
    "freeze": [frozen_replica],
    "redis": [hung_redis, restarted_redis],
    "postgresql": [crashed_postgresql],
}


def shuffled(site: Site, groups: list[str], rng: Random) -> list[Fault]:
    """Return the faults of those groups that apply to the site, with the groups in a random order."""
    possible = [name for name in groups if site.postgres or name in ON_ANY_SITE]
    return [fault for name in rng.sample(possible, len(possible)) for fault in GROUPS[name]]
