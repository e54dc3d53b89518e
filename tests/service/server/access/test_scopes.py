"""Every route and RPC against every scope, and what a door's key cannot do."""

import queue
import uuid

import grpc
import pytest

from msdgr_service.domain.keys import Scope
from msdgr_service.grpc import matcher_pb2 as pb
from msdgr_service.server.api.calls import CALLS
from tests.service.clients import Grpc, Rest, outcome, refusal_in, refused, snake
from tests.service.event_readers import read_events
from tests.support import face

SUBJECT, TEMPLATE = {"subject_id": "nobody"}, {"template_id": "0" * 16}
# The scope needed; what a key for another gallery may do; and fields with which the call changes nothing.
TABLE = {
    "Enroll": ("enroll", False, {**SUBJECT, "images": [b"x"]}),
    "Verify": ("match", False, {**SUBJECT, "image": b"x"}),
    "Identify": ("match", False, {"image": b"x"}),
    "Detect": ("match", False, {"image": b"x"}),
    "IdentifyStream": ("match", False, {}),
    "ListSubjects": ("read", False, {}),
    "GetSubject": ("read", False, SUBJECT),
    "UpdateSubject": ("edit", False, SUBJECT),
    "DeleteSubject": ("delete", False, SUBJECT),
    "ListGroups": ("read", False, {}),
    "ListAttention": ("read", False, {"kind": "same_face"}),
    "ReportPerson": ("privacy", False, SUBJECT),
    "UpdatePerson": ("edit", False, {**SUBJECT, "suspended": True}),
    "ErasePerson": ("delete", False, {"subject_id": "nobody to erase"}),
    "GetBlock": ("privacy", False, SUBJECT),
    "LiftBlock": ("admin", False, SUBJECT),
    "CheckImport": ("enroll", False, {}),
    "ImportSubject": ("enroll", False, SUBJECT),
    "ImportSubjects": ("enroll", False, {"subjects": [SUBJECT]}),
    "ListSyncStates": ("read", False, {}),
    "RemoveLeaver": ("edit", False, {**SUBJECT, "list_name": "staff"}),
    "RecordSync": ("edit", False, {"list_name": "staff"}),
    "ListTemplates": ("read", False, {}),
    "GetTemplate": ("read", False, TEMPLATE),
    "GetImage": ("photos", False, TEMPLATE),
    "DeleteTemplate": ("delete", False, TEMPLATE),
    "ListGalleries": ("read", True, {}),
    "CreateGallery": ("admin", False, {"face_pack": "absent"}),
    "GetGallery": ("read", False, {}),
    "UpdateGallery": ("admin", False, {}),
    "DeleteGallery": ("admin", False, {}),
    "ListAudit": ("audit", False, {}),
    "GetDecision": ("audit", True, {"decision_id": str(uuid.UUID(int=0))}),
    "WatchEvents": ("audit", False, {"last_event_id": "9" * 18}),
    "GetSnapshot": ("audit", True, {"decision_id": str(uuid.UUID(int=0))}),
    "EnrollSnapshot": ("enroll", False, {**SUBJECT, "decision_id": str(uuid.UUID(int=0))}),
    "MarkWrong": ("edit", True, {"decision_id": str(uuid.UUID(int=0))}),
    "CountDecisions": ("audit", False, {}),
    "SendHeartbeat": ("match", False, {"camera": "lobby"}),
    "ReportDoorFailure": ("match", True, {"decision_id": str(uuid.UUID(int=0))}),
    "ListCameras": ("audit", True, {}),
    "AcceptThreshold": ("admin", False, {"camera": "absent", "light": "day", "threshold": 0.9}),
    "ResetThreshold": ("admin", False, {"camera": "absent"}),
    "ForgetCamera": ("admin", False, {"camera": "absent"}),
    "GetOwnKey": (None, True, {}),
    "ListKeys": ("admin", False, {}),
    "CreateKey": ("admin", False, {"name": "", "scopes": []}),
    "RevokeKey": ("admin", False, {"key_id": "0"}),
    "Metrics": ("metrics", False, {}),
}


def attempt(client, name):
    if name == "Metrics":
        reply = client.service.rest.get("/metrics", headers={"Authorization": client.authorization})
        return reply.json()["code"] if reply.is_error else None
    if name == "WatchEvents":
        return outcome(read_events, client, 1, **TABLE[name][2])
    if name == "IdentifyStream":
        with client.channel() as channel:
            try:
                return next(client.stream(channel, [(1, b"x")])).error.code
            except grpc.RpcError as error:
                return refusal_in(error).code
    return outcome(client.call, name, **TABLE[name][2])


def test_the_table_has_every_route_and_rpc(service):
    assert {method.name for method in pb.DESCRIPTOR.services_by_name["Matcher"].methods} == TABLE.keys() - {
        "Metrics"
    }
    paths = service.rest.get("/openapi.json").json()["paths"]
    operations = {each["operationId"] for methods in paths.values() for each in methods.values()}
    assert (
        operations - {"health", "readiness"}
        == set(map(snake, TABLE)) - {"identify_stream"}
        == {*CALLS, "metrics", "watch_events"}
    )


@pytest.mark.parametrize(("kind", "absent"), [(Rest, "IdentifyStream"), (Grpc, "Metrics")])
def test_each_scope_opens_its_calls_and_no_others(service, kind, absent):
    admin, names = kind(service, uuid.uuid4().hex), TABLE.keys() - {absent}

    def allowed(client):
        codes = {name: attempt(client, name) for name in names}
        assert not {"unavailable", "unauthenticated"} & set(codes.values())
        return {name for name, code in codes.items() if code != "forbidden"}

    for scope in map(str, Scope):
        wanted = {name for name in names if scope == "admin" or TABLE[name][0] in (scope, None)}
        wanted |= {"Detect"} if scope == "enroll" else set()
        wanted |= {"ErasePerson"} if scope == "privacy" else set()
        wanted -= {"EnrollSnapshot", "MarkWrong"} if scope != "admin" else set()  # They also need `audit`.
        assert allowed(admin.holder(scope)) == wanted, scope
    assert allowed(admin.holder("admin", galleries=["other"])) == {name for name in names if TABLE[name][1]}
    revoked = admin.holder("admin")
    admin.call("RevokeKey", key_id=revoked.key_id)
    assert {attempt(revoked, name) for name in names} == {"unauthenticated"}


def test_a_door_learns_the_decision_and_who_matched(client):
    client.enroll("ann", face(1))
    door = client.holder("match")
    for probe, who in ((face(1, 3), "ann"), (face(9), None)):
        for answer in (door.verify(probe, "ann"), door.identify(probe)):
            told = {name for name, value in answer.items() if value not in (None, [])}
            assert told - {"subject_id"} == {
                "decision_id",
                "match",
                "reason",
                "box",
                "face_count",
                "frame",
                "frames_used",
            }
            assert (answer["match"], answer.get("subject_id")) == (who is not None, who)


def test_a_rate_comes_from_the_request_the_key_or_the_gallery_and_a_door_cannot_loosen_it(rest):
    rest.call("CreateGallery", fmr=1e-5, fpir=1e-3)
    rest.enroll("ann", face(1))
    scorer, door = rest.holder("match", "scores", fmr=1e-6), rest.holder("match", fpir=1e-4)
    assert [each.verify(face(1), "ann")["fmr"] for each in (rest, scorer)] == [1e-5, 1e-6]
    assert (scorer.verify(face(1), "ann", fmr=0.1)["fmr"], scorer.identify(face(1))["fpir"]) == (0.1, 1e-3)
    assert refused(door.verify, face(1), "ann", fmr=1e-4).code == "forbidden"
    assert refused(door.identify, face(1), fpir=1e-3).code == "forbidden"
    assert door.verify(face(1), "ann", fmr=1e-6)["match"]
    assert rest.call("UpdateGallery", fmr=None)["fpir"] == 1e-3
    assert rest.verify(face(1), "ann")["fmr"] == 1e-4


def test_enrolling_gives_no_way_round_the_other_scopes(rest):
    clerk = rest.holder("enroll")
    clerk.enroll("ann", face(1), valid_until="2020-01-01")
    for fields in (
        {"force": True}, {"allow": ["duplicate"]}, {"mode": "replace"},
        {"erase_on": "2020-01-01"}, {"valid_until": "2999-01-01"},
    ):  # fmt: skip
        assert refused(clerk.enroll, "ann", face(1, 3), **fields).code == "forbidden"
    assert "ann" not in refused(clerk.enroll, "bob", face(1, 3)).detail
    for fields in ({"unlock": True}, {"erase_on": "2020-01-01"}):
        assert refused(rest.holder("edit").update, "ann", **fields).code == "forbidden"


def test_a_key_for_one_gallery_sees_nothing_of_another(rest):
    rest.enroll("ann", face(1))
    rest.call("CreateGallery", gallery=(own := rest.gallery + "-b"))
    decision, tenant = rest.identify(face(1))["decision_id"], rest.holder("admin", galleries=[own])
    assert [each["gallery"] for each in tenant.call("ListGalleries")["galleries"]] == [own]
    assert {entry["gallery"] for entry in tenant.send("GET", "/audit")["entries"]} == {own}
    assert refused(tenant.call, "GetDecision", decision_id=decision).code == "not_found"


def test_revoking_a_key_ends_its_open_stream(rpc):
    rpc.enroll("ann", face(1))
    door, frames = rpc.holder("match"), queue.Queue()
    with door.channel() as channel:
        stream = door.stream(channel, iter(frames.get, None))
        frames.put((1, face(1)))
        assert next(stream).result.subject_id == "ann"
        rpc.call("RevokeKey", key_id=door.key_id)
        frames.put((2, face(1)))
        with pytest.raises(grpc.RpcError) as caught:
            next(stream)
        frames.put(None)
    assert refusal_in(caught.value).code == "unauthenticated"


def test_blank_galleries_do_not_make_a_key_for_all_of_them(rest):
    reply = rest.service.rest.post("/keys", json={"name": "gate", "scopes": ["match"], "galleries": " "})
    assert (reply.status_code, reply.json()["code"]) == (422, "invalid_request")
