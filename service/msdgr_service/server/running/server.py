"""Runs one server process. REST and gRPC share one event loop and one gateway."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from types import FrameType

import uvicorn

from msdgr_service.common.settings import CLOSING_SECONDS, Settings
from msdgr_service.server.access.counts import Counts
from msdgr_service.server.admin.keys import create_first_key
from msdgr_service.server.api import ports, tls
from msdgr_service.server.api.gateway import Gateway
from msdgr_service.server.api.grpc.server import serving_grpc
from msdgr_service.server.api.rest.app import create_app
from msdgr_service.server.api.rest.connections import Listener
from msdgr_service.server.api.threads import keep_to_one_core
from msdgr_service.server.index.redis_settings import disk_warnings
from msdgr_service.server.packs.loaded import upgrade_advice
from msdgr_service.server.running.housekeeping import housekeeping
from msdgr_service.server.services import Services

log = logging.getLogger(__name__)

# For each of `connections`, there is a file for each port, and two for calls in progress and the database.
FILES_PER_CONNECTION = 4
WhenReady = Callable[[int], Awaitable[None]]


def serve(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM. Calls that are in progress are answered before it returns."""
    with loaded(settings) as process:
        process.run(process.announce)


@contextmanager
def loaded(settings: Settings, counts: Counts | None = None) -> Iterator["ServerProcess"]:
    """Take the REST port, and load the packs, and start to load the indexes."""
    tls.check(settings)
    keep_to_one_core()  # This also makes building the indexes faster.
    settings = settings.model_copy(update={"connections": _make_room_for(settings.connections)})
    with Listener(ports.family_of(settings.host), settings.connections, settings.idle_seconds) as listener:
        ports.bind_rest(listener, settings)
        with closing(Gateway(Services(settings, counts))) as gateway:
            yield ServerProcess(gateway, listener)


@dataclass(frozen=True)
class ServerProcess:
    gateway: Gateway
    listener: Listener

    def run(self, when_ready: WhenReady) -> None:
        """Serve both ports until a signal comes. `when_ready` gets the gRPC port, before REST opens."""
        with housekeeping(self.gateway.services):
            asyncio.run(_listen(self.gateway, self.listener, when_ready))

    async def announce(self, grpc_port: int) -> None:
        """Show the first key, log what the server uses and what its operator should change, and open REST."""
        services = self.gateway.services
        if issued := create_first_key(services):
            print(f"Your API key, shown only this once: {issued.key}", flush=True)
        log.info("using %s", services.in_use())
        for advice in upgrade_advice(services.store):
            log.info("%s", advice)
        for warning in disk_warnings(services.index_redis) if services.index_redis else ():
            log.warning("%s", warning)
        ports.open_rest(self.listener, services.settings, grpc_port)


def _make_room_for(connections: int) -> int:
    """Raise the limit on open files as far as needed and allowed. Return how many connections fit."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        needed = FILES_PER_CONNECTION * connections
        if hard != resource.RLIM_INFINITY and hard < needed:
            needed, connections = hard, hard // FILES_PER_CONNECTION
            log.warning("the limit of %d open files allows only %d connections a port", hard, connections)
        if soft != resource.RLIM_INFINITY and soft < needed:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    return connections


class _RestServer(uvicorn.Server):
    """uvicorn's server, whose signals also stop gRPC and limit how long the process may take to end."""

    def __init__(self, gateway: Gateway, listener: Listener) -> None:
        settings = gateway.settings
        config = uvicorn.Config(
            listener.watching(create_app(gateway)),
            log_config=None,
            access_log=False,  # Its paths would still contain subject ids after a delete.
            proxy_headers=False,  # The listener knows a connection by its real address.
            timeout_graceful_shutdown=settings.stop_seconds,
            server_header=False,
            **tls.for_uvicorn(settings),
        )
        super().__init__(config)
        self._draining, self._loop = gateway.draining, asyncio.get_running_loop()
        self._deadline = threading.Timer(settings.stop_seconds + CLOSING_SECONDS, _abort)
        self._deadline.daemon = True

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        first = not self.should_exit
        super().handle_exit(sig, frame)
        if first:
            self._deadline.start()
            self._loop.call_soon_threadsafe(self._draining.set)


def _abort() -> None:
    """End the process at once. Python would wait for ever for a thread that waits for a hung database."""
    log.error("stopping without waiting any longer; the database may be hung")
    os._exit(1)


async def _listen(gateway: Gateway, listener: Listener, when_ready: WhenReady) -> None:
    grpc_address = ports.address_of(gateway.settings.host, gateway.settings.grpc_port)
    rest = _RestServer(gateway, listener)
    for stop in (signal.SIGINT, signal.SIGTERM):
        # uvicorn raises the signal again after it has stopped. By default that would abort gRPC's calls.
        signal.signal(stop, rest.handle_exit)
    async with serving_grpc(gateway, grpc_address) as grpc_port:
        gc.freeze()  # A full collection would stop all calls for 0.1 s, to look through the libraries again.
        await when_ready(grpc_port)
        closing_idle = asyncio.create_task(listener.close_expired())
        serving = asyncio.create_task(rest.serve([listener]))
        serving.add_done_callback(lambda _: gateway.draining.set())
        await gateway.draining.wait()
    await serving  # Both ports finish their calls at the same time.
    closing_idle.cancel()
