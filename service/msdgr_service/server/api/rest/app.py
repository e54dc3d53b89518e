"""The REST server. It converts requests and answers, and decides nothing."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.routing import Match

from msdgr.errors import Code, MsdgrError
from msdgr_service.common.trace import request_id
from msdgr_service.server.access.limits import RetryLater
from msdgr_service.server.api.admission import METRICS
from msdgr_service.server.api.calls import CALLS, Call
from msdgr_service.server.api.console.pages import add_console
from msdgr_service.server.api.gateway import STATUSES, Gateway, Ticket
from msdgr_service.server.api.rest.bodies import read_fields
from msdgr_service.server.api.rest.cors import allow_origins
from msdgr_service.server.api.rest.events import EventStream
from msdgr_service.server.api.rest.openapi import PROBLEM_TYPE, Problem, inputs_of, inputs_of_events, problems
from msdgr_service.server.api.rest.reference import add_reference

BEARER = [Depends(HTTPBearer(auto_error=False))]  # For the OpenAPI document. The gateway checks keys.


def _headers(request: Request) -> dict[str, str]:
    if "id" not in request.scope:
        request.scope["id"] = request_id(request.headers.get("x-request-id"))
    return {
        "X-Request-ID": request.scope["id"],
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
    }


def _problem(request: Request, status: int, code: Code, detail: str, headers: Any) -> Response:
    problem = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(problem.model_dump_json(), status, _headers(request) | dict(headers or {}), PROBLEM_TYPE)


def _admitted(gateway: Gateway, name: str, request: Request) -> AbstractAsyncContextManager[Ticket]:
    return gateway.admitted(name, request.headers.get("authorization"), _headers(request)["X-Request-ID"])


def _endpoint(gateway: Gateway, call: Call) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        async with _admitted(gateway, call.name, request) as ticket:
            result = await ticket.answer(await read_fields(request, call, ticket))
            if result is None:
                return Response(None, call.status, _headers(request))
            return Response(result.model_dump_json(), call.status, _headers(request), "application/json")

    return endpoint


def create_app(gateway: Gateway) -> FastAPI:
    app = FastAPI(
        title="msdgr",
        summary="Face and iris matching that still works when part of the face or eye is covered",
        version=version("msdgr"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )

    @app.exception_handler(MsdgrError)
    async def refused(request: Request, error: MsdgrError) -> Response:
        headers = {"WWW-Authenticate": "Bearer"} if error.code == Code.UNAUTHENTICATED else {}
        if isinstance(error, RetryLater):
            headers["Retry-After"] = str(error.seconds)
        return _problem(request, STATUSES[error.code].http, error.code, error.detail, headers)

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code = Code.NOT_FOUND if error.status_code == HTTPStatus.NOT_FOUND else Code.INVALID_REQUEST
        # Starlette's own Allow header has only the first route's methods.
        here = [route for route in app.routes if route.matches(request.scope)[0] != Match.NONE]
        methods = sorted({method for route in here for method in getattr(route, "methods", ())})
        headers = {"Allow": ", ".join(methods)} if methods else {}
        return _problem(request, error.status_code, code, "There is no such call. /docs lists them.", headers)

    for call in CALLS.values():
        app.add_api_route(
            call.path,
            _endpoint(gateway, call),
            name=call.name,
            methods=[call.method],
            status_code=call.status,
            response_model=None if call.status == 204 else call.answer,
            description=f"{call.run.__doc__ or ''}\n\nScope: {call.scope or 'any'}.".strip(),
            tags=[call.tag],
            responses=problems(),
            # This says what `dependencies=BEARER` would, but takes no time in each call.
            openapi_extra=inputs_of(call) | {"security": [{HTTPBearer.__name__: []}]},
        )

    @app.get(
        "/events",
        tags=["audit"],
        status_code=200,
        response_class=EventStream,
        dependencies=BEARER,
        responses=problems(),
        openapi_extra=inputs_of_events(),
    )
    async def watch_events(request: Request) -> Response:
        """Send every decision as a server-sent event, in order. The stream does not end. Scope: audit."""
        return EventStream(gateway, request, _headers(request))

    @app.get("/healthz", tags=["operations"])
    async def health() -> dict[str, str]:
        """Return 200 while the process is running."""
        return {"status": "alive"}

    @app.get("/readyz", tags=["operations"], responses=problems())
    async def readiness() -> dict[str, object]:
        """Return 200 if the database can be read, with the devices and packs that are in use."""
        return await gateway.status()

    @app.get(
        "/metrics",
        tags=["operations"],
        response_class=PlainTextResponse,
        dependencies=BEARER,
        responses=problems(),
    )
    async def metrics(request: Request) -> Response:
        """Return the metrics in Prometheus's text format. Scope: metrics."""
        async with _admitted(gateway, METRICS, request):
            page = await asyncio.to_thread(generate_latest, gateway.metrics)
            return Response(page, media_type=CONTENT_TYPE_LATEST)

    add_console(app)
    add_reference(app)
    allow_origins(app, gateway.settings.cors_origin)
    return app
