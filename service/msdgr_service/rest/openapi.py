"""OpenAPI entries for the requests, which are read by hand so that one route takes two encodings."""

from typing import Any

from pydantic import BaseModel

from msdgr.errors import Code
from msdgr_service.engine.requests import Request

PROBLEM_TYPE = "application/problem+json"


class Problem(BaseModel):
    """RFC 9457."""

    title: str
    status: int
    code: Code
    detail: str


def problems() -> dict[int | str, dict[str, Any]]:
    schema = Problem.model_json_schema()
    schema["properties"]["code"] = schema.pop("$defs")["Code"]
    refusal = {"description": "A refusal; see its code", "content": {PROBLEM_TYPE: {"schema": schema}}}
    return {"4XX": refusal, "5XX": refusal}


def _schema(request: type[Request], image: dict[str, str]) -> dict[str, Any]:
    """`image` replaces the format of the fields that are images."""

    def convert(part: Any) -> Any:
        if isinstance(part, list):
            return [convert(each) for each in part]
        if not isinstance(part, dict):
            return part
        if "$ref" in part:  # any JSON value, within metadata
            return {}
        converted = {name: convert(value) for name, value in part.items() if name != "$defs"}
        return converted | image if part.get("format") == "binary" else converted

    schema: dict[str, Any] = convert(request.model_json_schema())
    return schema


def body_of(request: type[Request]) -> dict[str, Any]:
    content = {
        "multipart/form-data": {"schema": _schema(request, {"format": "binary"})},
        "application/json": {"schema": _schema(request, {"format": "byte"})},
    }
    return {"requestBody": {"required": True, "content": content}}


def parameters_of(request: type[Request], *in_path: str) -> dict[str, Any]:
    return {
        "parameters": [
            {
                "name": name,
                "in": "path" if name in in_path else "query",
                "required": name in in_path,
                "schema": schema,
            }
            for name, schema in _schema(request, {})["properties"].items()
        ]
    }
