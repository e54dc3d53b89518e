"""Describes the requests in the OpenAPI document.

FastAPI cannot do this by itself, because bodies.py reads the requests so that one route can accept both
multipart and JSON.
"""

from typing import Any

from pydantic import BaseModel

from msdgr.errors import Code
from msdgr_service.schemas.requests import Change, EventsRequest, Request
from msdgr_service.server.api.calls import Call

PROBLEM_TYPE = "application/problem+json"


class Problem(BaseModel):
    """An error, in the format of RFC 9457."""

    title: str
    status: int
    code: Code
    detail: str


def problems() -> dict[int | str, dict[str, Any]]:
    schema = Problem.model_json_schema()
    schema["properties"]["code"] = schema.pop("$defs")["Code"]
    refusal = {
        "description": "An error. Its `code` says which",
        "content": {PROBLEM_TYPE: {"schema": schema}},
    }
    return {"4XX": refusal, "5XX": refusal}


def _schema(request: type[Request], image: dict[str, str]) -> dict[str, Any]:
    """Return the request's JSON schema without references. `image` is merged into each image field."""
    whole = request.model_json_schema()

    def convert(part: Any) -> Any:
        if isinstance(part, list):
            return [convert(each) for each in part]
        if not isinstance(part, dict):
            return part
        if "$ref" in part:
            name = part["$ref"].rpartition("/")[2]
            # Any JSON value is allowed there, and its definition may refer to itself.
            return whole["$defs"][name] if name == "JsonValue" else convert(whole["$defs"][name])
        converted = {name: convert(value) for name, value in part.items() if name != "$defs"}
        return converted | image if part.get("format") == "binary" else converted

    schema: dict[str, Any] = convert(whole)
    return schema


def inputs_of(call: Call) -> dict[str, Any]:
    """Return the `parameters` and the `requestBody` of a call's OpenAPI operation."""
    request = call.request
    fields = _schema(request, {})["properties"]
    in_path = [name for name in fields if f"{{{name}" in call.path]
    parameters = [
        {
            "name": name,
            "in": "path" if name in in_path else "query",
            "required": name in in_path,
            "schema": schema,
        }
        for name, schema in fields.items()
        if name in in_path or not call.has_body
    ]
    if "idempotency_key" in fields:
        parameters.append(
            {"name": "Idempotency-Key", "in": "header", "schema": fields["idempotency_key"]["anyOf"][0]}
        )
    if not call.has_body:
        return {"parameters": parameters}

    def body(image_format: str) -> dict[str, Any]:
        schema = _schema(request, {"format": image_format})
        schema["properties"] = {
            name: each for name, each in schema["properties"].items() if name not in in_path
        }
        schema["required"] = [name for name in schema.get("required", ()) if name not in in_path]
        return {"schema": schema}

    content = {"multipart/form-data": body("binary")} if "image" in fields else {}
    content["application/json"] = body("byte")
    schema = content["application/json"]["schema"]
    for name, each in schema["properties"].items():
        # A list field also accepts a single value. Null means the default, except in a PATCH.
        others = [each["items"]] if name in call.list_fields else []
        if "type" in each and name not in schema["required"] and not issubclass(request, Change):
            others.append({"type": "null"})
        if others:
            notes = {key: each.pop(key) for key in ("title", "description", "default") if key in each}
            schema["properties"][name] = {"anyOf": [each, *others], **notes}
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


def inputs_of_events() -> dict[str, Any]:
    """Return the `parameters` of GET /events."""
    fields = _schema(EventsRequest, {})["properties"]
    parameters = [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
    header = {"name": "Last-Event-ID", "in": "header", "schema": fields["last_event_id"]}
    return {"parameters": [*parameters, header]}
