"""The REST routes. They translate, and decide nothing."""

from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from msdgr.errors import Code, MsdgrError
from msdgr_service.engine import requests, results
from msdgr_service.gateway import STATUSES, Gateway
from msdgr_service.rest.bodies import gather, read_fields
from msdgr_service.rest.openapi import PROBLEM_TYPE, Problem, body_of, parameters_of, problems

HEADERS = {Code.UNAUTHENTICATED: {"WWW-Authenticate": "Bearer"}, Code.OVERLOADED: {"Retry-After": "1"}}


def _problem(status: int, code: Code, detail: str, headers: Any) -> Response:
    problem = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(problem.model_dump_json(), status, headers, PROBLEM_TYPE)


def _from_url(request: Request) -> dict[str, Any]:
    return gather([*request.path_params.items(), *request.query_params.multi_items()])


def create_app(gateway: Gateway) -> FastAPI:
    app = FastAPI(
        title="msdgr",
        summary="Face and iris matching that holds up when part of the face or eye is covered",
        version=version("msdgr"),
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )

    @app.exception_handler(MsdgrError)
    async def refused(_: Request, error: MsdgrError) -> Response:
        return _problem(STATUSES[error.code].http, error.code, error.detail, HEADERS.get(error.code))

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        code = Code.NOT_FOUND if error.status_code == HTTPStatus.NOT_FOUND else Code.INVALID_REQUEST
        return _problem(error.status_code, code, "There is no such call. /docs lists them.", error.headers)

    @app.get("/healthz", tags=["operations"])
    async def health() -> dict[str, str]:
        """The process is alive."""
        return {"status": "alive"}

    @app.get("/readyz", tags=["operations"], responses=problems())
    async def readiness() -> dict[str, object]:
        """The database answers. Says which devices and packs are in use."""
        return await gateway.status()

    async def authenticate(request: Request) -> None:
        await gateway.authenticate(request.headers.get("authorization"))

    keyed = APIRouter(
        dependencies=[Depends(HTTPBearer(auto_error=False)), Depends(authenticate)], responses=problems()
    )

    @keyed.get("/metrics", tags=["operations"], response_class=Response)
    async def metrics() -> Response:
        """Prometheus text."""
        return Response(generate_latest(gateway.registry), media_type=CONTENT_TYPE_LATEST)

    _add_matching(keyed, gateway)
    _add_subjects(keyed, gateway)
    app.include_router(keyed)
    return app


def _add_matching(router: APIRouter, gateway: Gateway) -> None:
    engine = gateway.engine

    @router.post("/enroll", status_code=201, tags=["matching"], openapi_extra=body_of(requests.EnrollRequest))
    async def enroll(request: Request) -> results.Enrolment:
        """Store a template of each image under a subject: all of them, or none."""
        fields = await read_fields(request, lists=("image", "allow"))
        return await gateway.run(engine.enroller.enroll, requests.EnrollRequest.parse(fields))

    @router.post("/verify", tags=["matching"], openapi_extra=body_of(requests.VerifyRequest))
    async def verify(request: Request) -> results.Verification:
        """Is this the subject, or the person in the reference image?"""
        return await gateway.run(
            engine.recognition.verify, requests.VerifyRequest.parse(await read_fields(request))
        )

    @router.post("/identify", tags=["matching"], openapi_extra=body_of(requests.IdentifyRequest))
    async def identify(request: Request) -> results.Identification:
        """Who in the gallery is this, if anybody?"""
        return await gateway.run(
            engine.recognition.identify, requests.IdentifyRequest.parse(await read_fields(request))
        )


def _add_subjects(router: APIRouter, gateway: Gateway) -> None:
    subjects = gateway.engine.subjects

    def route(path: str, request: type[requests.Request], *in_path: str) -> dict[str, Any]:
        extra = parameters_of(request, "gallery", *in_path)
        return {"path": "/galleries/{gallery}" + path, "tags": ["subjects"], "openapi_extra": extra}

    subject = route("/subjects/{subject_id:path}", requests.SubjectRequest, "subject_id")
    template = route("/templates/{template_id}", requests.TemplateRequest, "template_id")

    @router.get(**route("/subjects", requests.ListRequest))
    async def list_subjects(request: Request) -> results.SubjectPage:
        """A page of subjects, in the order of enrolment."""
        return await gateway.run(subjects.list_subjects, requests.ListRequest.parse(_from_url(request)))

    @router.get(**subject)
    async def get_subject(request: Request) -> results.SubjectInfo:
        return await gateway.run(subjects.get_subject, requests.SubjectRequest.parse(_from_url(request)))

    @router.delete(**subject, status_code=204)
    async def delete_subject(request: Request) -> None:
        """Erase the subject, with their templates of every modality."""
        await gateway.run(subjects.delete_subject, requests.SubjectRequest.parse(_from_url(request)))

    @router.get(**template)
    async def get_template(request: Request) -> results.TemplateInfo:
        return await gateway.run(subjects.get_template, requests.TemplateRequest.parse(_from_url(request)))

    @router.delete(**template, status_code=204)
    async def delete_template(request: Request) -> None:
        await gateway.run(subjects.delete_template, requests.TemplateRequest.parse(_from_url(request)))
