"""What REST and gRPC share: admission, the workers, the metrics and error statuses."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, NoReturn, TypeVar

from grpc import StatusCode

from msdgr.errors import Code, MsdgrError, SetupError
from msdgr_client.answers import Answer, Verdict
from msdgr_service.common import trace
from msdgr_service.domain.keys import Key
from msdgr_service.schemas.requests import EventsRequest
from msdgr_service.server.access.authentication import authenticate
from msdgr_service.server.access.shares import Shares
from msdgr_service.server.api import admission
from msdgr_service.server.api.admission import EVENTS, METRICS
from msdgr_service.server.api.calls import CALLS, Lane
from msdgr_service.server.api.feed import Feed, Send
from msdgr_service.server.api.workers import Workers, in_thread
from msdgr_service.server.audit.events import Cursor
from msdgr_service.server.monitoring.camera_metrics import CameraCollector
from msdgr_service.server.monitoring.metrics import Metrics
from msdgr_service.server.services import Services
from msdgr_service.store.database.connections import TEMPORARY_ERRORS
from msdgr_service.store.keys.encryption import Damaged

log = logging.getLogger(__name__)

T = TypeVar("T")
UPLOAD_BYTES, ADMIN_BYTES = 256 * 2**20, 2**20  # for the bodies of one key's calls in progress
CHECK_SECONDS, BODY_SECONDS, WORK_SECONDS = 10, 60, 120
WATCH_SECONDS = 3  # how often an open stream's key is looked up
READY_SECONDS = 0.05  # how often a waiting call looks whether the indexes are loaded


class Status(NamedTuple):
    http: int
    grpc: StatusCode


_INVALID = Status(422, StatusCode.INVALID_ARGUMENT)
STATUSES = {
    Code.NO_FACE: _INVALID,
    Code.NO_IRIS: _INVALID,
    Code.SEVERAL_FACES: _INVALID,
    Code.LOW_QUALITY: _INVALID,
    Code.BAD_IMAGE: _INVALID,
    Code.INVALID_REQUEST: _INVALID,
    Code.TOO_LARGE: Status(413, StatusCode.RESOURCE_EXHAUSTED),
    Code.NOT_FOUND: Status(404, StatusCode.NOT_FOUND),
    Code.EVENTS_EXPIRED: Status(410, StatusCode.OUT_OF_RANGE),
    Code.DUPLICATE: Status(409, StatusCode.ALREADY_EXISTS),
    Code.EXISTS: Status(409, StatusCode.ALREADY_EXISTS),
    Code.STALE: Status(409, StatusCode.ABORTED),
    Code.SUBJECT_MISMATCH: Status(409, StatusCode.FAILED_PRECONDITION),
    Code.NOT_ENROLLED: Status(409, StatusCode.FAILED_PRECONDITION),
    Code.BLOCKED: Status(409, StatusCode.FAILED_PRECONDITION),
    Code.UNAUTHENTICATED: Status(401, StatusCode.UNAUTHENTICATED),
    Code.FORBIDDEN: Status(403, StatusCode.PERMISSION_DENIED),
    Code.RATE_LIMITED: Status(429, StatusCode.RESOURCE_EXHAUSTED),
    Code.LOCKED: Status(429, StatusCode.RESOURCE_EXHAUSTED),
    Code.OVERLOADED: Status(503, StatusCode.UNAVAILABLE),
    Code.UNAVAILABLE: Status(503, StatusCode.UNAVAILABLE),
    Code.INTERNAL: Status(500, StatusCode.INTERNAL),
}


@contextmanager
def _reporting_failures() -> Iterator[None]:
    """Log an unexpected error, and replace it with one that is safe to show to the caller."""
    try:
        yield
    except MsdgrError:
        raise
    except Exception as error:
        temporary = isinstance(error, (*TEMPORARY_ERRORS, SetupError, TimeoutError, MemoryError))
        if temporary and not isinstance(error, Damaged):  # Trying again cannot repair damaged data.
            log.error("a call failed: %r", getattr(error, "orig", error))
            raise MsdgrError(
                Code.UNAVAILABLE, "The server cannot answer at the moment. Try again. Its log has the cause."
            ) from None
        log.exception("a call failed with an internal error")
        raise MsdgrError(
            Code.INTERNAL, "The server had an internal error. Look for this call's request id in its log."
        ) from None


@dataclass
class Ticket:
    """One call that has been admitted."""

    gateway: "Gateway"
    name: str
    key: Key
    authorization: str | None = field(repr=False)
    reserved_bytes: int = 0
    outcome: str = "done"

    def reserve(self, size: int) -> None:
        """Reserve memory for `size` more bytes of the request's body, or raise `overloaded`."""
        self.gateway.uploads.take(self.key, size)
        self.reserved_bytes += size

    async def answer(self, fields: Mapping[str, Any]) -> Answer | None:
        """Validate the fields, and run the call on a worker thread."""
        queued = time.perf_counter()
        request = CALLS[self.name].request.parse(fields)

        def work() -> Answer | None:
            if call := trace.current.get():
                call.seconds["queue"] = time.perf_counter() - queued
            # The key may have been revoked, or have expired, while the body arrived or the call waited.
            authenticate(self.gateway.services, self.authorization)
            return admission.answer(self.gateway.services, self.key, self.name, request)

        # gRPC cancels this task at the call's deadline. Work that has not started is then dropped.
        with _reporting_failures():
            async with asyncio.timeout(WORK_SECONDS):
                # Waiting here takes no worker from a suspension, and the key and gallery are read after it.
                while CALLS[self.name].searches and not self.gateway.services.indexes.ready.is_set():
                    await asyncio.sleep(READY_SECONDS)
                result = await self.gateway.workers[CALLS[self.name].lane].run(self.key, work)
        if isinstance(result, Verdict):
            self.outcome = "match" if result.match else "no_match"
        return result


class Gateway:
    """Admits calls and runs them on worker threads. Use it from one event loop only."""

    def __init__(self, services: Services) -> None:
        settings = services.settings
        self.services, self.settings = services, settings
        self.workers = {lane: Workers(settings.workers, settings.queue) for lane in Lane}
        self.uploads = Shares(UPLOAD_BYTES, "The server is busy with other large uploads.", ADMIN_BYTES)
        self._streams = Shares(settings.streams, "The server has no room for another stream of this key.")
        self._checkers, self._admitted = ThreadPoolExecutor(4, "check"), 0
        self._readers = Shares(settings.streams, "The server has no room for another reader of this key.")
        self._feeders = ThreadPoolExecutor(2, "feed")
        self._feed = Feed(services, partial(self._check, pool=self._feeders))
        self.draining = asyncio.Event()
        self.metrics = Metrics([*CALLS, METRICS, EVENTS])
        self.metrics.registry.register(CameraCollector(services.last_seen))
        for gauge in (
            ("calls_under_way", "Calls that are admitted and not yet answered", lambda: self._admitted),
            ("open_streams", "Open camera streams", lambda: self._streams.used),
            ("event_readers", "Open streams of events", lambda: self._readers.used),
            ("redis_away", "1 while Redis is unreachable", lambda: services.redis_unreachable),
            (
                "damaged_subjects",
                "Subjects with damaged data",
                lambda: len(services.keyring.damaged),
            ),
            ("clock_doubted", "1 while the clock is doubted", lambda: not services.clock.trusted_now()),
        ):
            self.metrics.add_gauge(*gauge)

    async def _check(self, work: Callable[[], T], pool: ThreadPoolExecutor | None = None) -> T:
        with _reporting_failures():
            async with asyncio.timeout(CHECK_SECONDS):
                return await in_thread(pool or self._checkers, work)

    @property
    def has_work(self) -> bool:
        """Whether a call is under way, or a camera's stream is open."""
        return bool(self._admitted or self._streams.used)

    async def status(self) -> dict[str, object]:
        return await self._check(self.services.status)

    @asynccontextmanager
    async def admitted(self, name: str, authorization: str | None, request_id: str) -> AsyncIterator[Ticket]:
        """Admit a call before its body is read, and log and count it when it ends.

        This checks the key, the key's rate limit, and that its share of the queue is not full.
        """
        call, start, outcome, key = trace.Trace(request_id), time.perf_counter(), "cancelled", None
        trace.current.set(call)
        try:
            key = await self._check(lambda: admission.admit(self.services, authorization, name))
            ticket = Ticket(self, name, key, authorization)
            self._admitted += 1
            try:
                with _reporting_failures(), self._place_in_queue(name, key):
                    yield ticket
            finally:
                self._admitted -= 1
                self.uploads.give_back(key, ticket.reserved_bytes)
            outcome = ticket.outcome
        except MsdgrError as error:
            outcome = error.code
            raise
        finally:
            self.metrics.record(name, outcome, key, time.perf_counter() - start, call.seconds.copy())

    def _place_in_queue(self, name: str, key: Key) -> AbstractContextManager[None]:
        if name == METRICS:
            return nullcontext()
        return self.workers[CALLS[name].lane].places.holding(key, 1)

    @asynccontextmanager
    async def stream_admitted(self, authorization: str | None) -> AsyncIterator[Key]:
        """Admit a camera's stream. Each of its frames must then be admitted as a call."""
        with ExitStack() as stack:
            try:
                key = await self._check(lambda: admission.admit(self.services, authorization, "identify"))
                stack.enter_context(self._streams.holding(key, 1))
            except MsdgrError as error:
                self.metrics.count("identify", error.code)
                raise
            yield key

    @asynccontextmanager
    async def events_admitted(
        self, authorization: str | None, read_fields: Callable[[], Awaitable[Mapping[str, Any]]], call_id: str
    ) -> AsyncIterator[Cursor]:
        """Admit a reader of events, and yield where their stream starts. Only the opening is timed."""
        trace.current.set(trace.Trace(call_id))
        start, outcome, key = time.perf_counter(), "cancelled", None
        with ExitStack() as stack:
            try:
                key = await self._check(partial(admission.admit, self.services, authorization, EVENTS))
                stack.enter_context(self._readers.holding(key, 1))
                with _reporting_failures():
                    request = EventsRequest.parse(await read_fields())
                starting = partial(admission.start_events, self.services, key, request)
                cursor, outcome = await self._check(starting, self._feeders), "done"
            except MsdgrError as error:
                outcome = error.code
                raise
            finally:
                self.metrics.record(EVENTS, outcome, key, time.perf_counter() - start, {})
            yield cursor

    async def send_events(
        self, authorization: str | None, cursor: Cursor, send: Send, *until: Coroutine[Any, Any, None]
    ) -> None:
        """Send events until one of `until` returns. If the server ends the stream first, raise the reason."""
        work = [self._feed.follow(authorization, cursor, send), self.watch_key(authorization), *until]
        tasks = [asyncio.create_task(each) for each in (*work, self.draining.wait())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*done)
        finally:
            for task in tasks:
                task.cancel()
        if self.draining.is_set():
            raise MsdgrError(Code.UNAVAILABLE, "The server is stopping. Open the stream again.")

    async def watch_key(self, authorization: str | None) -> NoReturn:
        """Wait until the key is revoked, on any server, and then raise `unauthenticated`."""
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            try:
                await self._check(lambda: authenticate(self.services, authorization))
            except MsdgrError as error:
                if error.code == Code.UNAUTHENTICATED:
                    raise

    def close(self) -> None:
        for workers in self.workers.values():
            workers.close()
        self._checkers.shutdown()
        self._feeders.shutdown()
        self.services.close()
