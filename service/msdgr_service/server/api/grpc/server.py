"""The gRPC server, with health checks and reflection. It converts messages, and decides nothing."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from grpc_status import rpc_status

from msdgr.errors import Code, MsdgrError
from msdgr_service.common.settings import Settings
from msdgr_service.common.trace import request_id
from msdgr_service.grpc import matcher_pb2 as pb
from msdgr_service.schemas.fields import MAX_BODY_BYTES
from msdgr_service.server.access.limits import RetryLater
from msdgr_service.server.api import ports, tls
from msdgr_service.server.api.calls import CALLS, Call
from msdgr_service.server.api.gateway import BODY_SECONDS, STATUSES, Gateway
from msdgr_service.server.api.grpc.events import watch_events
from msdgr_service.server.api.grpc.messages import fields_of, fill, parsed
from msdgr_service.server.api.grpc.stream import FrameQueue, Turn

SERVICE = pb.DESCRIPTOR.services_by_name["Matcher"]
Context = grpc.aio.ServicerContext[Any, Any]
HANDSHAKE_SECONDS, HEALTH_SECONDS = 10, 5
LAST_MESSAGE_SECONDS = 3  # how long clients have to take their last messages when the server stops


def _options(settings: Settings) -> dict[str, int]:
    return {
        # With this, a second server could silently bind the same port and take half of the calls. So it is
        # only for the processes of one server, whose supervisor has checked that the port is free.
        "grpc.so_reuseport": int(settings.processes > 1),
        "grpc.max_receive_message_length": MAX_BODY_BYTES,
        # Anybody can open a connection, without a key, and each one uses an open file.
        "grpc.max_allowed_incoming_connections": settings.connections,
        "grpc.server_handshake_timeout_ms": round(1000 * min(settings.idle_seconds, HANDSHAKE_SECONDS)),
        "grpc.max_connection_idle_ms": round(1000 * settings.idle_seconds),
        # Quiet cameras ping to keep their connections. By default gRPC allows one ping in five minutes.
        "grpc.keepalive_permit_without_calls": 1,
        "grpc.http2.min_ping_interval_without_data_ms": 500,
        # The server pings too, so that a camera that has lost its power does not keep its stream.
        "grpc.keepalive_time_ms": 60_000,
    }


def _metadata(context: Context, name: str) -> str | None:
    return next((str(value) for key, value in context.invocation_metadata() or () if key == name), None)


def _rich_status(error: MsdgrError) -> Any:
    status = status_pb2.Status(code=STATUSES[error.code].grpc.value[0], message=error.detail)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.code, domain="msdgr"))
    if isinstance(error, RetryLater):
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay={"seconds": error.seconds}))
    return rpc_status.to_status(status)


@asynccontextmanager
async def _answering(context: Context) -> AsyncIterator[str]:
    """Yield the call's request id, and turn a refusal into the call's gRPC status."""
    trailer = ("x-request-id", request_id(_metadata(context, "x-request-id")))
    context.set_trailing_metadata((trailer,))
    try:
        yield trailer[1]
    except MsdgrError as error:
        rich = _rich_status(error)
        await context.abort(rich.code, rich.details, (*rich.trailing_metadata, trailer))


def _unary(gateway: Gateway, call: Call) -> Any:
    request_type, response_type = getattr(pb, f"{call.rpc}Request"), getattr(pb, f"{call.rpc}Response")

    async def handle(messages: AsyncIterator[bytes], context: Context) -> Any:
        async with (
            _answering(context) as call_id,
            gateway.admitted(call.name, _metadata(context, "authorization"), call_id) as ticket,
        ):
            async with asyncio.timeout(BODY_SECONDS):
                data = await anext(messages, None)
            if data is None:
                raise MsdgrError(Code.INVALID_REQUEST, "The call has no request message.")
            ticket.reserve(len(data))
            return fill(response_type(), await ticket.answer(fields_of(parsed(request_type, data))))

    # Clients see a unary method. As a stream, the message is only read after the call has been admitted.
    return grpc.stream_unary_rpc_method_handler(handle, None, response_type.SerializeToString)


def _identify_stream(gateway: Gateway) -> Any:
    async def handle(_: object, context: Context) -> None:
        authorization = _metadata(context, "authorization")
        async with _answering(context) as call_id, gateway.stream_admitted(authorization) as key:

            async def reply(turn: Turn) -> None:
                await context.write(await reply_to(turn, authorization, call_id))

            frames = FrameQueue(gateway.uploads, key)
            receiving, answering, watching, draining = tasks = [
                asyncio.create_task(frames.receive(context.read)),
                asyncio.create_task(frames.answer(reply)),
                asyncio.create_task(gateway.watch_key(authorization)),
                asyncio.create_task(gateway.draining.wait()),
            ]
            draining.add_done_callback(lambda _: receiving.cancel())
            try:
                done, _ = await asyncio.wait([answering, watching], return_when=asyncio.FIRST_COMPLETED)
                await asyncio.gather(*done)
                if receiving.cancelled():
                    raise MsdgrError(Code.UNAVAILABLE, "The server is stopping. Open the stream again.")
                await receiving
            finally:
                for task in tasks:
                    task.cancel()
                frames.drop_newest()

    async def reply_to(turn: Turn, authorization: str | None, call_id: str) -> pb.IdentifyStreamResponse:
        if turn.frame is None:
            return pb.IdentifyStreamResponse(frame_id=turn.frame_id, dropped=True)
        try:
            async with gateway.admitted("identify", authorization, f"{call_id}.{turn.frame_id}") as ticket:
                if isinstance(turn.frame, MsdgrError):
                    raise turn.frame
                fields = fields_of(turn.frame)
                del fields["frame_id"]
                ticket.reserve(sum(map(len, fields["image"])))
                result = fill(pb.IdentifyResponse(), await ticket.answer(fields))
        except MsdgrError as error:
            if error.code == Code.UNAUTHENTICATED:
                raise
            return pb.IdentifyStreamResponse(
                frame_id=turn.frame_id, error=pb.Error(code=error.code, detail=error.detail)
            )
        return pb.IdentifyStreamResponse(frame_id=turn.frame_id, result=result)

    return grpc.stream_stream_rpc_method_handler(handle, None, pb.IdentifyStreamResponse.SerializeToString)


def _watch_events(gateway: Gateway) -> Any:
    async def handle(_: object, context: Context) -> None:
        with suppress(grpc.aio.InternalError):  # The reader went away while a message was waiting for them.
            async with _answering(context) as call_id:
                await watch_events(gateway, context, _metadata(context, "authorization"), call_id)

    return grpc.stream_stream_rpc_method_handler(handle, None, pb.WatchEventsResponse.SerializeToString)


def _handlers(gateway: Gateway) -> dict[str, Any]:
    handlers = {call.rpc: _unary(gateway, call) for call in CALLS.values()}
    return {
        **handlers,
        "IdentifyStream": _identify_stream(gateway),
        "WatchEvents": _watch_events(gateway),
    }


async def _report_health(gateway: Gateway, servicer: Any) -> None:
    try:
        await gateway.status()
        status = health_pb2.HealthCheckResponse.SERVING
    except MsdgrError:
        status = health_pb2.HealthCheckResponse.NOT_SERVING
    for name in ("", SERVICE.full_name):
        await servicer.set(name, status)


@asynccontextmanager
async def serving_grpc(gateway: Gateway, address: str) -> AsyncIterator[int]:
    """Serve gRPC until the block ends. Yield the port that it listens on."""
    server = grpc.aio.server(options=list(_options(gateway.settings).items()))
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(SERVICE.full_name, _handlers(gateway))]
    )
    servicer = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    reflection.enable_server_reflection(
        [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        credentials = tls.for_grpc(gateway.settings)
        port = (
            server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
        )
    except RuntimeError:
        raise ports.grpc_port_error(address) from None

    async def watch() -> None:
        while True:
            await asyncio.sleep(HEALTH_SECONDS)
            await _report_health(gateway, servicer)

    await _report_health(gateway, servicer)
    await server.start()
    watcher = asyncio.create_task(watch())
    try:
        yield port
    finally:
        watcher.cancel()
        gateway.draining.set()
        await servicer.enter_graceful_shutdown()
        stopping = asyncio.create_task(server.stop(gateway.settings.stop_seconds))
        while gateway.has_work and not stopping.done():
            await asyncio.wait([stopping], timeout=0.1)
        # gRPC would wait all that time for a reader of events who has stopped reading.
        await asyncio.gather(stopping, server.stop(LAST_MESSAGE_SECONDS))
