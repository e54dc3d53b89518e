"""What REST and gRPC share: the key check, the bounded pool, metrics, and each error's status."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from grpc import StatusCode
from prometheus_client import CollectorRegistry, Counter, Histogram

from msdgr.errors import Code, MsdgrError
from msdgr_service.engine.engine import Engine
from msdgr_service.engine.results import Decision

log = logging.getLogger(__name__)

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")
WAITING_PER_WORKER = 64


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
    Code.DUPLICATE: Status(409, StatusCode.ALREADY_EXISTS),
    Code.EXISTS: Status(409, StatusCode.ALREADY_EXISTS),
    Code.SUBJECT_MISMATCH: Status(409, StatusCode.FAILED_PRECONDITION),
    Code.NOT_ENROLLED: Status(409, StatusCode.FAILED_PRECONDITION),
    Code.UNAUTHENTICATED: Status(401, StatusCode.UNAUTHENTICATED),
    Code.FORBIDDEN: Status(403, StatusCode.PERMISSION_DENIED),
    Code.RATE_LIMITED: Status(429, StatusCode.RESOURCE_EXHAUSTED),
    Code.LOCKED: Status(429, StatusCode.RESOURCE_EXHAUSTED),
    Code.OVERLOADED: Status(503, StatusCode.UNAVAILABLE),
    Code.UNAVAILABLE: Status(503, StatusCode.UNAVAILABLE),
}


@contextmanager
def failures_as_refusals() -> Iterator[None]:
    try:
        yield
    except MsdgrError:
        raise
    except Exception:
        log.exception("a call failed")
        raise MsdgrError(
            Code.UNAVAILABLE, "The service could not answer. Try again, and see its log."
        ) from None


class Gateway:
    """Used from one event loop."""

    def __init__(self, engine: Engine, workers: int) -> None:
        self.engine = engine
        self._pool = ThreadPoolExecutor(workers, "msdgr")
        self._room = workers * (1 + WAITING_PER_WORKER)
        self.registry = CollectorRegistry()
        self._calls = Counter("msdgr_calls", "Calls by outcome", ["call", "outcome"], registry=self.registry)
        self._seconds = Histogram(
            "msdgr_call_seconds", "Time in the queue and the engine", ["call"], registry=self.registry
        )

    async def authenticate(self, authorization: str | None) -> None:
        with failures_as_refusals():
            await asyncio.to_thread(self.engine.keys.check, authorization)

    async def status(self) -> dict[str, object]:
        with failures_as_refusals():
            return await asyncio.to_thread(self.engine.status)

    async def run(self, call: Callable[[Asked], Answer], request: Asked) -> Answer:
        start, outcome = time.perf_counter(), "cancelled"
        self._room -= 1
        try:
            if self._room < 0:
                raise MsdgrError(Code.OVERLOADED, "Too many calls are waiting. Try again in a second.")
            with failures_as_refusals():
                answer = await asyncio.get_running_loop().run_in_executor(self._pool, call, request)
            outcome = ("match" if answer.match else "no_match") if isinstance(answer, Decision) else "done"
            return answer
        except MsdgrError as error:
            outcome = error.code
            raise
        finally:
            self._room += 1
            self._calls.labels(call.__name__, outcome).inc()
            self._seconds.labels(call.__name__).observe(time.perf_counter() - start)

    def close(self) -> None:
        self._pool.shutdown()
        self.engine.database.close()
