import asyncio
import functools
import inspect
import typing
from datetime import UTC, date, datetime, timedelta

import pytest
from pydantic import TypeAdapter

from msdgr_client import AsyncClient, BadInput, Client, Conflict, Denied, NotFound, Throttled
from msdgr_service.server.api.calls import CALLS
from tests.support import face

NAME = "Отдел 7/Zoë"


@pytest.fixture
def url(service):
    return str(service.rest.base_url)


@pytest.fixture
def client(url, service):
    with Client(url, service.key) as client:
        yield client


def test_a_subject_s_whole_life(client, rest, tmp_path):
    where = {"gallery": rest.gallery}
    (tmp_path / "a.png").write_bytes(face(5))
    made = client.enroll(
        NAME, tmp_path / "a.png", metadata={"badge": 7}, valid_until=date(2999, 1, 2), **where
    )
    assert client.verify(face(5, 2), NAME, **where).score == rest.verify(face(5, 2), NAME)["score"]
    best = client.identify(face(5, 2), **where).candidates[0]
    assert (best.match, best.template_id) == (True, made.templates[0].template_id)
    assert any(pair.kept and pair.probe.radius > 0 for pair in best.explanation.node_pairs)
    assert client.get_subject(NAME, **where).valid_until == date(2999, 1, 2)
    client.update_subject(NAME, suspended=True, valid_until="", **where)
    [subject] = client.list_subjects(**where).subjects
    assert (subject.metadata, subject.suspended, subject.valid_until) == ({"badge": 7}, True, None)
    client.delete_subject(NAME, **where)
    assert rest.names() == []


def test_the_async_client_and_a_door_s_key(url, rest):
    rest.enroll(NAME, face(5))

    async def ask():
        async with AsyncClient(url, rest.holder("match").key) as client:
            return await asyncio.gather(*(client.identify(face(n, 2), gallery=rest.gallery) for n in (5, 39)))

    answers = asyncio.run(ask())
    assert [(each.match, each.subject_id, each.threshold) for each in answers] == [
        (True, NAME, None),
        (False, None, None),
    ]


def test_each_refusal_has_its_type(client, url, rest):
    where = {"gallery": rest.gallery}
    client.enroll("a", face(5), **where)
    slow = Client(url, rest.holder("read", rate_limit=1).key, retries=0)
    for call, kind, code in [
        (lambda: client.identify(b"", **where), BadInput, "bad_image"),
        (lambda: client.delete_subject("..", **where), BadInput, "invalid_request"),
        (lambda: client.get_subject("b", **where), NotFound, "not_found"),
        (lambda: client.enroll("b", face(5), **where), Conflict, "duplicate"),
        (lambda: Client(url, "wrong").list_subjects(), Denied, "unauthenticated"),
        (lambda: [slow.list_subjects(**where) for _ in range(3)], Throttled, "rate_limited"),
    ]:
        with pytest.raises(kind) as caught:
            call()
        assert caught.value.code == code
    assert caught.value.retry_after > 0


def test_a_path_a_string_and_bytes_are_the_same_image(client, rest, tmp_path):
    (path := tmp_path / "a.png").write_bytes(face(5))
    client.enroll("a", path, gallery=rest.gallery)
    assert client.enroll("a", str(path), face(5), gallery=rest.gallery).added == 0


def test_several_frames_give_one_decision_with_its_reason_and_its_regions(client, rest):
    where = {"gallery": rest.gallery}
    client.enroll("a", face(5), **where)
    frames = [b"not an image", face(5, 2), face(5, 3)]
    for answer in (client.verify(frames, "a", **where), client.identify(frames, **where)):
        assert (answer.match, answer.reason, answer.frames_used) == (True, "matched", 2)
        assert answer.frame in (1, 2)
    one = client.verify(face(5, 2), "a", **where)
    assert one.scores.keys() == {"global", "shared", "graph"}
    raw = one.explanation.base + sum(region.contribution for region in one.explanation.regions)
    assert min(one.scores.values()) - 1e-3 <= raw <= max(one.scores.values()) + 1e-3
    assert client.identify([face(5, 2)] * 20, **where).subject_id == "a"
    with pytest.raises(BadInput, match="at most 20"):
        client.identify([face(5, 2)] * 21, **where)
    client.update_subject("a", suspended=True, **where)
    assert client.verify(frames, "a", **where).reason == "suspended"


def test_the_answers_of_the_administrative_calls_are_typed(client, rest):
    where = {"gallery": rest.gallery}
    assert client.create_gallery(rest.gallery, keep_images=True, fmr=1e-5).fmr == 1e-5
    assert client.update_gallery(rest.gallery, fmr=0).fmr is None
    [template] = client.enroll(rest.gallery, face(5), **where).templates
    assert client.get_image(template.template_id, **where).image == face(5)
    before = datetime.now(UTC) - timedelta(minutes=1)
    decision = client.verify(face(5, 2), rest.gallery, **where)
    [entry] = client.list_audit(action="verify", since=before, **where).entries
    assert entry == client.get_decision(decision.decision_id)
    assert (entry.subject.template_id, entry.time > before) == (template.template_id, True)
    issued = client.create_key("door", "match", galleries=rest.gallery)
    assert (issued.scopes, issued.galleries) == (["match"], [rest.gallery])
    assert issued.key not in repr(issued)
    assert client.erase_person(rest.gallery).galleries == [rest.gallery]


@pytest.fixture(scope="module")
def openapi(service):
    return service.rest.get("/openapi.json").json()


def operations(openapi):
    found = [operation for path in openapi["paths"].values() for operation in path.values()]
    return {each["operationId"]: each for each in found if each["operationId"] in CALLS}


def test_both_clients_have_a_documented_method_for_every_call_with_all_of_its_fields(api_fields):
    for name, fields in api_fields.items():
        for kind in (Client, AsyncClient):
            method = getattr(kind, name)
            parameters = {
                "image" if each == "images" else each for each in inspect.signature(method).parameters
            }
            assert fields <= parameters, name
            assert (method.__qualname__, bool(method.__doc__)) == (f"{kind.__name__}.{name}", True)
            assert inspect.iscoroutinefunction(method) == (kind is AsyncClient)


def test_every_field_of_every_answer_is_declared(openapi):
    def names(schema, document):
        """Return the names of all properties in a JSON schema, at any depth."""
        if isinstance(schema, list):
            return {name for each in schema for name in names(each, document)}
        if not isinstance(schema, dict):
            return set()
        if "$ref" in schema:
            target = functools.reduce(dict.get, schema["$ref"].split("/")[1:], document)
            return names(target, document) if "properties" in target else set()
        return set(schema.get("properties", ())) | names(list(schema.values()), document)

    assert operations(openapi).keys() == CALLS.keys()
    for name, operation in operations(openapi).items():
        served = names(operation["responses"][str(CALLS[name].status)], openapi)
        answer = TypeAdapter(typing.get_type_hints(getattr(Client, name))["return"]).json_schema()
        in_a_dictionary = {"global", "graph", "fapsm", "shared"}  # `scores`
        assert served - in_a_dictionary <= names(answer, answer), name


def test_every_async_method_sends_its_call_and_raises_its_error(url):
    async def check(client, name):
        required = [
            "x"
            for each in inspect.signature(getattr(client, name)).parameters.values()
            if each.default is each.empty
        ]
        if name in ("enroll", "verify", "identify", "detect", "import_subject"):
            required[-1] = b"x"
        if name == "import_subjects":
            required = [[]]
        with pytest.raises(Denied):
            await getattr(client, name)(*required)

    async def check_all():
        async with AsyncClient(url, "wrong") as client:
            for name in CALLS:
                await check(client, name)

    asyncio.run(check_all())
