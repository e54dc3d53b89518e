"""WatchEvents: the events as a stream of gRPC messages."""

import asyncio
from typing import Any

import grpc

from msdgr_client.answers import Event
from msdgr_service.grpc import matcher_pb2 as pb
from msdgr_service.server.api.gateway import BODY_SECONDS, Gateway
from msdgr_service.server.api.grpc.messages import fields_of, fill, parsed


async def watch_events(
    gateway: Gateway, context: grpc.aio.ServicerContext[Any, Any], authorization: str | None, call_id: str
) -> None:
    """Send events until the call is cancelled, or raise the reason why the server ends it."""

    async def read_fields() -> dict[str, Any]:
        async with asyncio.timeout(BODY_SECONDS):
            data = await context.read()
        return fields_of(parsed(pb.WatchEventsRequest, data if isinstance(data, bytes) else b""))

    async def write(event: Event | None) -> None:
        if event:  # gRPC keeps a quiet connection open by itself.
            await context.write(fill(pb.WatchEventsResponse(), event))

    async with gateway.events_admitted(authorization, read_fields, call_id) as cursor:
        await context.send_initial_metadata([("x-last-event-id", str(cursor.position))])
        await gateway.send_events(authorization, cursor, write)
