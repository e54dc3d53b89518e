"""A subject's groups and times, and keys that have groups or expire."""

import queue
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import grpc
import pytest

from msdgr_client import Client
from msdgr_service.domain.profiles import Profile
from tests.service.clients import outcome, refusal_in, refused
from tests.service.stored import query
from tests.support import face

OSLO = ZoneInfo("Europe/Oslo")


def test_groups_are_set_kept_replaced_and_cleared(client):
    client.enroll("ann", face(1), groups=["Ward  3 ", "A\u0308rzte", "Ward 3"])
    client.enroll("ann", face(1))
    client.update("ann", suspended=False)
    assert client.subject("ann")["groups"] == ["Ward 3", "Ärzte"]
    client.update("ann", groups=["lab"])
    assert client.call("ListGroups") == {"groups": [{"name": "lab", "subjects": 1}]}
    client.update("ann", groups=[""])
    assert client.subject("ann")["groups"] == client.call("ListGroups")["groups"] == []


def test_groups_are_repeated_parts_of_a_form_and_an_empty_list_or_null_clears_them(rest):
    groups = [f"ward {number}" for number in range(100)]
    form = {"gallery": rest.gallery, "subject_id": "ann", "groups": groups}
    for nothing in ([], None):
        rest.send("POST", "/enroll", data=form, files={"image": face(1)})
        assert rest.subject("ann")["groups"] == groups
        rest.update("ann", groups=nothing)
        assert rest.subject("ann")["groups"] == []


def test_valid_until_is_answered_as_a_day_and_its_time_has_another_field(client):
    client.enroll("ann", face(1), valid_from="2030-01-31T00:00:00Z", valid_until="2030-01-31T16:00:00+01:00")
    ann = client.subject("ann")
    assert (ann["valid_from"], ann["valid_until"]) == ("2030-01-31T00:00:00Z", "2030-01-31")
    assert datetime.fromisoformat(ann["valid_until_time"]) == datetime(2030, 1, 31, 15, tzinfo=UTC)
    client.update("ann", valid_from="", valid_until="2031-02-03")
    ann = client.subject("ann")
    assert [ann.get(name) for name in ("valid_from", "valid_until", "valid_until_time")] == [
        None,
        "2031-02-03",
        None,
    ]


def test_the_python_client_keeps_a_day_apart_from_midnight(rest):
    midnight = datetime(2030, 1, 31, tzinfo=UTC)
    with Client(str(rest.service.rest.base_url), rest.service.key) as client:
        for start in (midnight, midnight.date()):
            client.enroll("ann", face(1), gallery=rest.gallery, groups="night shift", valid_from=start)
            ann = client.get_subject("ann", gallery=rest.gallery)
            assert (ann.valid_from, ann.groups) == (start, ["night shift"])


@pytest.mark.parametrize(
    ("start", "end", "now", "status"),
    [
        (date(2030, 1, 31), None, "2030-01-30T23:59:59", "not_yet_valid"),
        (date(2030, 1, 31), date(2030, 1, 31), "2030-01-31T00:00:00", "active"),
        (None, date(2030, 1, 31), "2030-01-31T23:59:59", "active"),
        (None, date(2030, 1, 31), "2030-02-01T00:00:00", "expired"),
        ("2030-01-31T08:00:00Z", None, "2030-01-31T08:59:59", "not_yet_valid"),
        ("2030-01-31T08:00:00Z", None, "2030-01-31T09:00:00", "active"),
        (None, "2030-01-31T15:00:00Z", "2030-01-31T15:59:59", "active"),
        (None, "2030-01-31T15:00:00Z", "2030-01-31T16:00:00", "expired"),
        (None, "2030-01-31T00:00:00Z", "2030-01-31T12:00:00", "expired"),
    ],
)
def test_a_day_counts_whole_in_the_site_s_zone_and_a_time_to_the_second(start, end, now, status):
    profile = Profile(
        subject_id="ann", metadata={}, created_at=datetime.now(UTC), valid_from=start, valid_until=end
    )
    stored = Profile.model_validate_json(profile.model_dump_json())
    assert stored.status(datetime.fromisoformat(now).replace(tzinfo=OSLO)) == status


def test_a_bad_group_or_time_is_refused_and_changes_nothing(rest):
    rest.enroll("ann", face(1), groups=["lab"])
    before = rest.subject("ann")
    for fields, words in (
        ({"groups": ["lab,ward"]}, "comma"),
        ({"groups": ["lab", " "]}, "1 to 64"),
        ({"groups": ["a\nb"]}, "control"),
        ({"groups": [7]}, "string"),
        ({"groups": list(map(str, range(101)))}, "100"),
        ({"valid_until": "2030-01-31T16:00:00"}, "with a zone"),
        ({"valid_until": "2030-02-30"}, "must be a day"),
        ({"valid_until": "9999-12-31T23:59:59-05:00"}, "must be a day"),
        ({"valid_from": 1900000000}, "must be a day"),
        ({"valid_from": "2030-02-01", "valid_until": "2030-01-31T16:00:00Z"}, "after valid_until"),
        ({"erase_on": "2030-01-31T16:00:00Z"}, "must be a day"),
    ):
        error = refused(rest.update, "ann", **fields)
        assert (error.code, words in error.detail) == ("invalid_request", True), fields
    assert rest.subject("ann") == before


def test_an_enrol_key_cannot_widen_the_access_of_a_subject_who_exists(rest):
    clerk = rest.holder("enroll")
    clerk.enroll("ann", face(1), groups=["lab", "ward"], valid_from="2999-01-01")
    clerk.enroll("ann", face(1), groups=["ward", "lab"], valid_from="2999-01-01")
    for fields in ({"groups": ["lab", "ward", "vault"]}, {"valid_from": "2000-01-01"}):
        assert outcome(clerk.enroll, "ann", face(1), **fields) == "forbidden"
    assert (rest.subject("ann")["groups"], rest.subject("ann")["status"]) == (
        ["lab", "ward"],
        "not_yet_valid",
    )


def test_a_key_with_groups_changes_only_subjects_who_are_in_no_other_group(rest):
    desk = rest.holder("admin", groups=["visitors", "canteen"])
    for groups in ([], ["lab"], ["visitors", "lab"]):
        assert outcome(desk.enroll, "guest", face(1), groups=groups) == "forbidden"
    desk.enroll("guest", face(1), groups=["visitors"])
    desk.enroll("guest", face(1, 3))
    desk.update("guest", groups=["canteen"], suspended=True)
    assert {outcome(desk.update, "guest", groups=groups) for groups in ([], ["lab"])} == {"forbidden"}
    for groups in (["canteen", "lab"], []):
        template = rest.enroll("employee", face(9))["templates"][0]["template_id"]
        rest.update("employee", groups=groups)
        assert {
            outcome(desk.enroll, "employee", face(20), force=True),
            outcome(desk.update, "employee", groups=["canteen"]),
            outcome(desk.update, "employee", valid_until=""),
            outcome(desk.call, "DeleteTemplate", template_id=template),
            outcome(desk.delete, "employee"),
        } == {"forbidden"}
    assert {
        outcome(desk.call, "CreateKey", name="wider", scopes=["admin"]),
        outcome(desk.call, "UpdatePerson", subject_id="employee", suspended=False),
        outcome(desk.call, "UpdateGallery", fpir=0.5),
        outcome(desk.call, "DeleteGallery", erase_subjects=True),
    } == {"forbidden"}
    desk.delete("guest")
    assert rest.names() == ["employee"]


def test_a_key_and_a_gallery_keep_their_new_settings(client):
    door = client.holder("match", groups=["lab"], liveness="require", expires_at=time_for(client, 2999))
    own = door.call("GetOwnKey")
    assert (own["groups"], own["liveness"], own["expires_at"]) == (["lab"], "require", "2999-01-01T00:00:00Z")
    assert outcome(client.holder, "match", groups=[""]) == "invalid_request"
    made = client.call("CreateGallery")
    assert (made["liveness"], made["snapshot_hours"]) == ("off", 0)
    client.call("UpdateGallery", liveness="observe")
    changed = client.call("UpdateGallery", snapshot_hours=1.5)
    assert (changed["liveness"], changed["snapshot_hours"]) == ("observe", 1.5)


def time_for(client, year):
    time = datetime(year, 1, 1, tzinfo=UTC)
    return time if hasattr(client, "channel") else time.isoformat()


def test_a_key_that_has_expired_is_refused(client):
    issued = client.call("CreateKey", name="old", scopes=["admin"], expires_at=time_for(client, 2020))
    assert "expired already" in issued["warnings"][0]
    error = refused(type(client)(client.service, client.gallery, issued["key"]).call, "GetOwnKey")
    assert (error.code, "expired" in error.detail) == ("unauthenticated", True)


def test_a_quiet_stream_ends_when_its_key_expires(rpc):
    rpc.enroll("ann", face(1))
    door, frames = rpc.holder("match", expires_at=time_for(rpc, 2999)), queue.Queue()
    with door.channel() as channel:
        stream = door.stream(channel, iter(frames.get, None))
        frames.put((1, face(1)))
        assert next(stream).result.subject_id == "ann"
        # Moving the stored time stands for waiting until it comes.
        expire = "UPDATE api_keys SET body = replace(body, '2999-01-01', '2020-01-01')"
        query(rpc.service.log.parent, f"{expire} WHERE id = '{door.key_id}'")
        with pytest.raises(grpc.RpcError) as caught:
            next(stream)
        frames.put(None)
    assert "expired" in refusal_in(caught.value).detail
