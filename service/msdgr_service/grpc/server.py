"""The gRPC service, with health and reflection. It translates, and decides nothing."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import grpc
from google.protobuf.message import Message
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from grpc_status import rpc_status

from msdgr.errors import Code, MsdgrError, SetupError
from msdgr_service.engine import requests
from msdgr_service.gateway import STATUSES, Gateway
from msdgr_service.grpc import matcher_pb2 as pb
from msdgr_service.grpc.messages import fields_of, fill
from msdgr_service.grpc.stream import turns

SERVICE = pb.DESCRIPTOR.services_by_name["Matcher"]
Context = grpc.aio.ServicerContext[Any, Any]
GRACE_SECONDS = HEALTH_SECONDS = 5


def _authorization(context: Context) -> str | None:
    return next(
        (str(value) for name, value in context.invocation_metadata() or () if name == "authorization"), None
    )


async def _refuse(context: Context, error: MsdgrError) -> None:
    status = status_pb2.Status(code=STATUSES[error.code].grpc.value[0], message=error.detail)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.code, domain="msdgr"))
    rich = rpc_status.to_status(status)
    await context.abort(rich.code, rich.details, rich.trailing_metadata)


def _unary(gateway: Gateway, name: str, call: Callable[[Any], Any], request: type[requests.Request]) -> Any:
    asked, answered = getattr(pb, f"{name}Request"), getattr(pb, f"{name}Response")

    async def handle(message: Message, context: Context) -> Any:
        response = answered()
        try:
            await gateway.authenticate(_authorization(context))
            result = await gateway.run(call, request.parse(fields_of(message)))
        except MsdgrError as error:
            return await _refuse(context, error)
        fill(response.template if name == "GetTemplate" else response, result)
        return response

    return grpc.unary_unary_rpc_method_handler(handle, asked.FromString, answered.SerializeToString)


def _identify_stream(gateway: Gateway) -> Any:
    async def handle(
        frames: AsyncIterator[pb.IdentifyStreamRequest], context: Context
    ) -> AsyncIterator[pb.IdentifyStreamResponse]:
        key = _authorization(context)
        try:
            await gateway.authenticate(key)
            async for turn in turns(frames):
                yield await reply_to(turn.frame_id, turn.frame, key)
        except MsdgrError as error:
            await _refuse(context, error)

    async def reply_to(frame_id: int, frame: Message | None, key: str | None) -> pb.IdentifyStreamResponse:
        if frame is None:
            return pb.IdentifyStreamResponse(frame_id=frame_id, dropped=True)
        try:
            await gateway.authenticate(key)
            request = requests.IdentifyRequest.parse(
                {k: v for k, v in fields_of(frame).items() if k != "frame_id"}
            )
            result = await gateway.run(gateway.engine.recognition.identify, request)
        except MsdgrError as error:
            if error.code == Code.UNAUTHENTICATED:
                raise
            return pb.IdentifyStreamResponse(
                frame_id=frame_id, error=pb.Error(code=error.code, detail=error.detail)
            )
        return pb.IdentifyStreamResponse(frame_id=frame_id, result=fill(pb.IdentifyResponse(), result))

    return grpc.stream_stream_rpc_method_handler(
        handle, pb.IdentifyStreamRequest.FromString, pb.IdentifyStreamResponse.SerializeToString
    )


def _handlers(gateway: Gateway) -> dict[str, Any]:
    engine = gateway.engine
    calls: dict[str, tuple[Callable[[Any], Any], type[requests.Request]]] = {
        "Enroll": (engine.enroller.enroll, requests.EnrollRequest),
        "Verify": (engine.recognition.verify, requests.VerifyRequest),
        "Identify": (engine.recognition.identify, requests.IdentifyRequest),
        "GetSubject": (engine.subjects.get_subject, requests.SubjectRequest),
        "ListSubjects": (engine.subjects.list_subjects, requests.ListRequest),
        "DeleteSubject": (engine.subjects.delete_subject, requests.SubjectRequest),
        "GetTemplate": (engine.subjects.get_template, requests.TemplateRequest),
        "DeleteTemplate": (engine.subjects.delete_template, requests.TemplateRequest),
    }
    handlers = {name: _unary(gateway, name, *call) for name, call in calls.items()}
    return {**handlers, "IdentifyStream": _identify_stream(gateway)}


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
    """Yields the port that it listens on."""
    # By default a second server could take the same port, and half the calls, without complaint.
    server = grpc.aio.server(
        options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", requests.MAX_BODY_BYTES)]
    )
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(SERVICE.full_name, _handlers(gateway))]
    )
    servicer = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    reflection.enable_server_reflection(
        [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        port = server.add_insecure_port(address)
    except RuntimeError:
        raise SetupError(
            f"gRPC cannot listen on {address}. Stop what uses it, or choose another --grpc-port."
        ) from None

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
        await servicer.enter_graceful_shutdown()
        await server.stop(GRACE_SECONDS)
