"""When keys and cameras were last seen."""

from datetime import UTC, datetime

from prometheus_client.parser import text_string_to_metric_families

from msdgr_service.server.running.housekeeping import delete_expired, share_last_seen
from msdgr_service.store.audit import last_seen as stored
from msdgr_service.store.database.connections import rows_of
from tests.service.clients import Direct, outcome, refused
from tests.support import face

MINUTE = 60 * 10**6


def cameras(client):
    found = client.call("ListCameras")["cameras"]
    return {each["camera"]: each for each in found if each["gallery"] == client.gallery}


def door_of(admin):
    return Direct(
        admin.service, key=admin.call("CreateKey", name="door", scopes=["match"], liveness="off")["key"]
    )


def test_a_key_and_its_cameras_show_when_they_were_last_seen(client):
    door, start, name = client.holder("match"), datetime.now(UTC), 'Tür/"1"\\'

    def last_seen():
        return next(each for each in client.call("ListKeys")["keys"] if each["key_id"] == door.key_id).get(
            "last_seen"
        )

    assert last_seen() is None
    door.call("SendHeartbeat", camera=name)
    assert refused(door.call, "SendHeartbeat", camera="..").code == "invalid_request"
    assert refused(door.identify, b"no image", camera="gate").code == "bad_image"
    assert datetime.fromisoformat(last_seen()) >= start
    listed = cameras(client)
    assert {name: (each["heartbeats"], each["silent"], each["key_id"]) for name, each in listed.items()} == {
        name: (True, False, door.key_id),
        "gate": (False, False, door.key_id),
    }
    assert cameras(client.holder("audit", galleries=["other"])) == {}

    def series():
        families = text_string_to_metric_families(client.service.rest.get("/metrics").text)
        samples = [each for family in families for each in family.samples if "camera" in each.labels]
        return {
            each.labels["camera"]: each.value for each in samples if each.labels["gallery"] == client.gallery
        }

    assert series().keys() == listed.keys()
    assert min(series().values()) >= start.timestamp()
    client.call("ForgetCamera", camera=name)
    assert cameras(client).keys() == series().keys() == {"gate"}
    assert refused(client.call, "ForgetCamera", camera=name).code == "not_found"


def test_other_servers_learn_of_calls_and_only_a_camera_with_heartbeats_falls_silent(
    new_services, database_url
):
    here, there = (Direct(new_services(database_url=database_url)) for _ in range(2))
    door = door_of(here)
    door.verify(face(1), reference_image=face(1), camera="badge reader")
    door.call("SendHeartbeat", camera="lobby")
    assert cameras(there) == {}  # The calls themselves have saved no time.
    share_last_seen(here.service)
    assert cameras(there) == cameras(here)
    assert there.call("ListKeys")["keys"][0]["last_seen"]

    def let_pass(minutes):
        with here.service.database.writing() as session:
            rows_of(session, f"UPDATE cameras SET time = time - {minutes * MINUTE}")

    let_pass(3)
    assert {name: each["silent"] for name, each in cameras(there).items()} == {
        "badge reader": False,
        "lobby": True,
    }
    there.verify(face(1), reference_image=face(1), camera="lobby")
    share_last_seen(there.service)
    assert (cameras(here)["lobby"]["heartbeats"], cameras(here)["lobby"]["silent"]) == (True, False)
    let_pass(91 * 24 * 60)
    delete_expired(here.service)
    assert cameras(there) == {}


def test_a_key_cannot_fill_the_list_of_cameras(new_services):
    admin = Direct(new_services())
    greedy, most = door_of(admin), stored.MOST_CAMERAS_OF_A_KEY
    codes = [outcome(greedy.call, "SendHeartbeat", camera=str(number)) for number in range(most + 1)]
    assert codes == [None] * most + ["invalid_request"]
    assert greedy.verify(face(1), reference_image=face(1), camera="one more")["match"]
    door_of(admin).call("SendHeartbeat", camera="lobby")
    assert len(cameras(admin)) == most + 1
