"""The OpenAPI document only grows: it accepts what it accepted, and promises what it promised."""

import copy

import pytest

from tests.release.stored import LAST, read_json

# A limit may loosen in a request, so each is compared in the direction in which it does.
UPPER_LIMITS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
LOWER_LIMITS = ("minimum", "exclusiveMinimum", "minLength", "minItems")


def resolved(part, document):
    """Return a part of the document with each $ref replaced by the schema that it names."""
    if isinstance(part, list):
        return [resolved(each, document) for each in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return resolved(document["components"]["schemas"][part["$ref"].rpartition("/")[2]], document)
    return {name: resolved(value, document) for name, value in part.items()}


def operations(document):
    paths = resolved(document["paths"], document)
    return {f"{method} {path}": each for path, methods in paths.items() for method, each in methods.items()}


def choices(schema):
    return [leaf for each in schema["anyOf"] for leaf in choices(each)] if "anyOf" in schema else [schema]


def accepts(today, released, in_form=False):
    """Return whether every value that the released schema allowed is still allowed."""
    return all(any(_accepts(new, old, in_form) for new in choices(today)) for old in choices(released))


def _accepts(new, old, in_form):
    if in_form and new.get("type") == "array" and old.get("type") != "array":
        return accepts(new["items"], old)  # In a form, one part is a list of one.
    fields = new.get("properties", {})
    return (
        all(new[key] == old.get(key) for key in ("type", "format", "pattern", "const") if key in new)
        and ("enum" not in new or set() < set(old.get("enum", ())) <= set(new["enum"]))
        and all(new[key] >= old.get(key, float("inf")) for key in UPPER_LIMITS if key in new)
        and all(new[key] <= old.get(key, -float("inf")) for key in LOWER_LIMITS if key in new)
        and ("items" not in new or accepts(new["items"], old.get("items", {})))
        and set(new.get("required", ())) <= set(old.get("required", ()))
        and all(
            name in fields and accepts(fields[name], field, in_form) and same_default(fields[name], field)
            for name, field in old.get("properties", {}).items()
        )
    )


def same_default(today, released):
    return today.get("default") == released.get("default")


def promises(today, released):
    """Return whether every answer of today has the fields and the types that the release promised."""
    return all(any(_promises(new, old) for old in choices(released)) for new in choices(today))


def _promises(new, old):
    fields = new.get("properties", {})
    return (
        all(new.get(key) == old[key] for key in ("type", "format") if key in old)
        and set(old.get("enum", ())) <= set(new.get("enum", ()))
        and ("items" not in old or promises(new.get("items", {}), old["items"]))
        and set(old.get("required", ())) <= set(new.get("required", ()))
        and all(
            name in fields and promises(fields[name], each)
            for name, each in old.get("properties", {}).items()
        )
    )


def keeps_every_shape(today, released):
    """Return whether each shape that an answer could have, such as that for a door's key, still exists."""
    return all(any(_promises(new, old) for new in choices(today)) for old in choices(released))


def breaks(today, released):
    """Yield each part of an operation that changed in a way that a released client would notice."""
    if today["operationId"] != released["operationId"]:
        yield "operationId"
    new, old = ({(p["in"], p["name"]): p for p in each.get("parameters", ())} for each in (today, released))
    for key in new | old:
        if key not in new or new[key].get("required", False) > old.get(key, {}).get("required", False):
            yield f"parameter {key[1]}"
        elif key in old:
            schemas = new[key]["schema"], old[key]["schema"]
            if not (accepts(*schemas) and same_default(*schemas)):
                yield f"parameter {key[1]}"
    for media, body in released.get("requestBody", {}).get("content", {}).items():
        schema = today["requestBody"]["content"][media]["schema"]
        if not accepts(schema, body["schema"], in_form=media.startswith("multipart")):
            yield f"request {media}"
    for status, answer in released["responses"].items():
        content = today["responses"][status].get("content", {})
        for media, body in answer.get("content", {}).items():
            schemas = content[media]["schema"], body["schema"]
            if not (promises(*schemas) and keeps_every_shape(*schemas)):
                yield f"answer {status}"


RELEASED = operations(read_json(LAST / "openapi.json.xz"))
# Changed on purpose: this default now depends on the key's scopes. CHANGELOG.md has the upgrade step.
for body in RELEASED["post /keys"]["requestBody"]["content"].values():
    del body["schema"]["properties"]["liveness"]["default"]


def test_the_document_has_only_additions(service):
    today = operations(service.rest.get("/openapi.json").json())
    assert set(RELEASED) <= set(today)
    assert [(name, part) for name, each in RELEASED.items() for part in breaks(today[name], each)] == []


def request_of(operation):
    return operation["requestBody"]["content"]["application/json"]["schema"]


def fullest_answer_of(operation):
    answer = operation["responses"]["200"]["content"]["application/json"]["schema"]
    return max(choices(answer), key=lambda each: len(each["properties"]))


@pytest.mark.parametrize(
    "change",
    [
        lambda operation: request_of(operation)["properties"].pop("fpir"),
        lambda operation: request_of(operation)["required"].append("gallery"),
        lambda operation: request_of(operation)["properties"]["top_k"].update(default=6),
        lambda operation: request_of(operation)["properties"]["top_k"]["anyOf"][0].update(maximum=50),
        lambda operation: fullest_answer_of(operation)["properties"].pop("candidates"),
        lambda operation: fullest_answer_of(operation)["properties"]["match"].update(type="string"),
    ],
)
def test_a_breaking_change_would_be_noticed(change):
    changed = copy.deepcopy(RELEASED["post /identify"])
    change(changed)
    assert list(breaks(changed, RELEASED["post /identify"]))
