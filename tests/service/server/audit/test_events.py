"""The stream of events: its content, its order, and what readers cannot do to the server."""

import asyncio
import json
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from itertools import count, islice

import grpc
import psycopg
import pytest
from httpx_sse import EventSource
from sqlalchemy import Pool
from sqlalchemy.event import listen, remove

from examples.local_service import local_service
from msdgr import MsdgrError
from msdgr_client import Client
from msdgr_service.domain.keys import local_actor
from msdgr_service.grpc import matcher_pb2 as pb
from msdgr_service.server.api import feed
from msdgr_service.server.audit.events import next_page
from msdgr_service.server.backup.export import export
from msdgr_service.server.backup.restore import restore
from msdgr_service.server.running.housekeeping import delete_expired
from msdgr_service.store.audit.trail import Entry, Filter
from msdgr_service.store.galleries.snapshots import Snapshot
from tests.service.clients import Direct, Grpc, Refused, Rest, outcome, refused
from tests.service.event_readers import cursor_at, events_after, opened_events, read_events
from tests.service.servers import eventually, metric
from tests.support import eye, face

ADMIN = local_actor("test")


def a_decision(gallery="door", days_ago=0, camera=None):
    return Entry(
        entry_id=str(uuid.uuid4()), time=datetime.now(UTC) - timedelta(days_ago), key_id="k", key_name="door",
        request_id=None, action="identify", outcome="no_match", reason="no_match", gallery=gallery,
        subject=None, runner_up=None, details={}, camera=camera,
    )  # fmt: skip


def store(services, *entries):
    with services.store.transaction() as transaction:
        for entry in entries:
            transaction.trail.append(entry)
    return [entry.entry_id for entry in entries]


def ids(events):
    return [event.decision_id for event in events]


def test_each_decision_is_one_event_and_a_reader_resumes_after_any_of_them(client):
    client.enroll("ann", face(1))
    before = client.identify(face(1))["decision_id"]
    door = client.holder("match")
    with opened_events(client) as stream:
        made = [door.identify(face(1, 2), camera="Tür\u2028 1"), door.identify(face(9))]
        assert refused(door.verify, face(1), "ann", fmr=0.5).code == "forbidden"  # audited, but no decision
        made.append(door.verify(face(9), "ann"))
        events = list(islice(stream, 3))
    assert [event["decision_id"] for event in events] == [answer["decision_id"] for answer in made]
    told = ("action", "match", "reason", "subject_id", "claimed_subject_id", "camera")
    assert [tuple(map(event.get, told)) for event in events] == [
        ("identify", True, "matched", "ann", None, "Tür\u2028 1"),
        ("identify", False, "no_match", None, None, None),
        ("verify", False, "no_match", None, "ann", None),
    ]
    assert (events[0]["gallery"], events[0]["key_name"], events[0]["face_count"]) == (
        door.gallery,
        "door 1",
        1,
    )
    assert read_events(client, 2, events[0]["event_id"]) == events[1:]
    assert read_events(client, 1)[0]["decision_id"] == before
    assert read_events(client, 1, camera="Tür\u2028 1") == events[:1]


def test_a_stranger_belongs_to_nobody_and_a_suspended_person_shows_the_reason(client):
    ann, bob = f"ann {client.gallery}", f"bob {client.gallery}"
    client.enroll(ann, face(1))
    client.enroll(bob, face(3))
    stranger = client.identify(face(9), camera="gate")
    client.update(ann, suspended=True)
    suspended = client.identify(face(1, 2), camera="lobby")["decision_id"]

    entry = client.call("GetDecision", decision_id=stranger["decision_id"])
    assert (entry.get("subject"), entry.get("runner_up"), entry["camera"]) == (None, None, "gate")
    assert entry["details"]["best_score"] == max(each["score"] for each in stranger["candidates"])
    assert client.call("GetDecision", decision_id=suspended)["runner_up"]["subject_id"] == bob
    told = [(event["reason"], event.get("subject_id")) for event in read_events(client, 2)]
    assert told == [("no_match", None), ("suspended", ann)]

    def searches(entries):
        return [entry["entry_id"] for entry in entries if entry["action"] == "identify"]

    for name, own in ((ann, [suspended]), (bob, [])):
        assert searches(client.call("ListAudit", subject_id=name)["entries"]) == own
        assert searches(client.call("ReportPerson", subject_id=name)["audit"]) == own
    assert searches(client.call("ListAudit", reason="suspended")["entries"]) == [suspended]
    assert searches(client.call("ListAudit", camera="gate")["entries"]) == [stranger["decision_id"]]
    assert refused(client.call, "ListAudit", reason="suspnded").code == "invalid_request"
    counts = client.call(
        "CountDecisions", **{"since": "2020-01-01T00:00:00Z"} if isinstance(client, Rest) else {}
    )
    assert (counts["total"], counts["reasons"]) == (2, {"no_match": 1, "suspended": 1})

    client.call("ErasePerson", subject_id=ann)
    assert ann not in json.dumps(read_events(client, 2))


def test_a_refused_look_is_no_event_but_the_audit_trail_finds_it(rest):
    name = f"ann {rest.gallery}"
    rest.enroll(name, face(1))
    rest.update(name, suspended=True)
    door = rest.holder("match")
    look = door.identify(face(1, 2), look=1, camera="gate")["decision_id"]
    plain = door.identify(face(9))["decision_id"]
    assert read_events(rest, 1)[0]["decision_id"] == plain
    for wanted in ({"action": "look"}, {"reason": "suspended"}, {"camera": "gate"}, {"subject_id": name}):
        assert rest.call("ListAudit", **wanted)["entries"][0]["entry_id"] == look


def told(client, count, *fields):
    return [tuple(map(event.get, fields)) for event in read_events(client, count)]


def test_a_badge_that_is_turned_away_with_an_error_is_an_event(client):
    client.enroll("ann", face(1))
    client.enroll("eye", eye(0, 0), modality="iris")
    door = client.holder("match")
    codes = [refused(door.verify, face(1), name, camera="gate").code for name in ("badge 99", "eye")]
    assert codes == ["not_found", "not_enrolled"]
    misses = next(at for at in range(20) if outcome(door.verify, face(9), "ann") == "locked")
    assert refused(door.verify, face(1), "ann").code == "locked"
    events = told(client, misses + 4, "match", "reason", "subject_id", "claimed_subject_id", "camera")
    assert events[:2] + events[-2:] == [
        (False, "unknown_subject", None, None, "gate"),
        (False, "not_enrolled", None, "eye", "gate"),
        *[(False, "locked", None, "ann", None)] * 2,
    ]
    [entry] = client.call("ListAudit", subject_id="badge 99", reason="unknown_subject")["entries"]
    assert "badge 99" not in json.dumps(entry)


def test_a_comparison_of_two_images_does_not_look_like_somebody_passing(client):
    answer = client.holder("match").verify(face(1), reference_image=face(1), camera="lobby")
    assert answer["match"]
    assert told(client, 1, "match", "reason", "subject_id") == [(False, "compared", None)]
    assert client.call("CountDecisions")["reasons"] == {"compared": 1}
    assert [len(client.call("ListAudit", reason=each)["entries"]) for each in ("matched", "compared")] == [
        0,
        1,
    ]


def test_a_door_s_failure_is_one_event_which_only_the_key_of_the_match_can_make(client):
    client.enroll("ann", face(1))
    door, other = client.holder("match"), client.holder("match")
    match, miss = (door.identify(face(person), camera="gate")["decision_id"] for person in (1, 9))
    for key, decision_id in ((other, match), (door, miss)):
        assert refused(key.call, "ReportDoorFailure", decision_id=decision_id).code == "not_found"
    for _ in range(2):
        door.call("ReportDoorFailure", decision_id=match, cause="too_late")
    door.identify(face(9))
    assert told(client, 4, "match", "reason", "subject_id", "camera", "about", "cause")[2:] == [
        (False, "door_failed", "ann", "gate", match, "too_late"),
        (False, "no_match", None, None, None, None),
    ]


def test_a_match_whose_answer_was_lost_is_named_by_its_request_id(client):
    client.enroll("ann", face(1))
    door, other = client.holder("match"), client.holder("match")
    with Client(str(client.service.rest.base_url), door.key, timeout=60) as calls:
        match, *_ = (
            calls.identify(face(person), gallery=client.gallery, request_id=request_id).decision_id
            for person, request_id in ((1, "visit_1"), (9, "visit_1"), (1, "visit_10"), (9, "visit_2"))
        )
    for key, request_id in ((other, "visit_1"), (door, "visit_2")):
        assert refused(key.call, "ReportDoorFailure", request_id=request_id).code == "not_found"
    for fields in ({}, {"decision_id": match, "request_id": "visit_1"}):
        assert refused(door.call, "ReportDoorFailure", **fields).code == "invalid_request"
    door.call("ReportDoorFailure", request_id="visit_1")
    failures = client.call("ListAudit", reason="door_failed")["entries"]
    assert [each["details"]["about"] for each in failures] == [match]


def test_a_standard_client_has_a_position_before_its_first_event(rest):
    rest.verify(face(1), reference_image=face(1))
    with rest.service.rest.stream("GET", "/events", params={"gallery": rest.gallery}) as reply:
        opening = next(EventSource(reply).iter_sse())
    assert (opening.id, opening.data) == (reply.headers["X-Last-Event-ID"], "")
    missed = rest.verify(face(1), reference_image=face(1))["decision_id"]
    assert read_events(rest, 1, opening.id)[0]["decision_id"] == missed


def test_a_quiet_camera_s_position_outlasts_the_events_of_other_cameras(new_services, database_url):
    services = new_services(database_url=database_url)
    store(services, *(a_decision(days_ago=9, camera=camera) for camera in ("quiet", "busy", None, "busy")))
    position = events_after(services)[0].event_id
    under_way = cursor_at(services, position, camera="quiet")
    with services.store.transaction() as transaction:
        transaction.trail.delete_before(datetime.now(UTC) - timedelta(1), 100)
    made = store(services, a_decision(camera="quiet"))
    assert ids(events_after(services, position, camera="quiet")) == made
    assert ids(next_page(services.store, under_way)[0]) == made
    with pytest.raises(MsdgrError, match="expired"):
        cursor_at(services, position, camera="busy")
    with services.store.read_transaction() as transaction:
        assert transaction.trail.count_decisions(Filter()) == {"no_match": 1}


def assert_ends_without_an_event(client, stream):
    if isinstance(client, Grpc):
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            next(stream)
    else:
        assert list(stream) == []
    assert refused(read_events, client, 1).code == "unauthenticated"


def test_a_key_reads_only_its_galleries_and_only_until_it_is_revoked(client):
    other = type(client)(client.service, client.gallery + "-b")
    desk = client.holder("audit", galleries=[client.gallery])
    assert refused(read_events, desk, 1, gallery=other.gallery).code == "forbidden"
    with ExitStack() as stack:
        stream = stack.enter_context(opened_events(desk, gallery=None))
        own = [each.verify(face(1), reference_image=face(1))["decision_id"] for each in (other, client)][1]
        assert next(stream)["decision_id"] == own
        client.call("RevokeKey", key_id=desk.key_id)
        client.verify(face(1), reference_image=face(1))
        assert_ends_without_an_event(desk, stream)


@pytest.mark.parametrize("kind", [Rest, Grpc])
@pytest.mark.parametrize("is_quiet", [True, False])
def test_an_open_stream_ends_when_its_key_expires(rest, kind, is_quiet):
    rest.verify(face(1), reference_image=face(1))
    with ExitStack() as stack:
        for tries in range(8):  # On a slow machine, a key may expire before its stream is open.
            end = datetime.now(UTC) + timedelta(seconds=0.5 * 2**tries)
            with suppress(Refused, grpc.RpcError):
                desk = kind(rest.service, rest.gallery, rest.holder("audit", expires_at=end.isoformat()).key)
                stream = stack.enter_context(opened_events(desk, last_event_id="0"))
                if next(stream, None):
                    break
        else:
            pytest.fail("no stream was opened")
        eventually(lambda: datetime.now(UTC) > end)
        if not is_quiet:
            rest.verify(face(1), reference_image=face(1))
        assert_ends_without_an_event(desk, stream)


@pytest.mark.parametrize("position", ["x", "-1", "1.5", "9" * 18, "9" * 19])
def test_a_position_that_never_was_is_refused(rest, position):
    assert refused(read_events, rest, 1, position).code == "invalid_request"


def test_a_slow_transaction_stops_no_other_and_its_event_is_not_skipped(
    new_services, postgres_url, master_key
):
    slow, quick = (new_services(database_url=postgres_url, master_key=master_key) for _ in range(2))
    with slow.store.transaction() as transaction:
        transaction.trail.append(late := a_decision())
        early = store(quick, a_decision())
        assert ids(seen := events_after(quick)) == early
    assert ids(events_after(quick, seen[0].event_id)) == [late.entry_id]


def test_decisions_do_not_wait_for_the_numbering_of_events(new_services, postgres_url):
    services = new_services(database_url=postgres_url)
    with psycopg.connect(postgres_url) as blocker:
        blocker.execute("LOCK TABLE events IN EXCLUSIVE MODE")
        made = store(services, a_decision()) + store(
            services, a_decision(days_ago=1)
        )  # a clock that is behind
    assert ids(events_after(services)) == made


def test_readers_on_each_replica_agree_while_both_write(new_services, database_url, master_key):
    replicas = [new_services(database_url=database_url, master_key=master_key) for _ in range(2)]

    def write(services):
        return [store(services, a_decision())[0] for _ in range(25)]

    def read(services):
        found = []
        eventually(
            lambda: (
                found.extend(events_after(services, found[-1].event_id if found else "0"))
                or len(found) >= 100
            )
        )
        return found

    with ThreadPoolExecutor(6) as pool:
        readers, written = pool.map(read, replicas), list(pool.map(write, 2 * replicas))
        first, second = readers
    assert first == second == events_after(replicas[0])
    assert len(set(ids(first))) == 100
    for own in written:
        assert [each for each in ids(first) if each in own] == own


def test_a_reader_is_told_only_if_events_that_they_have_not_read_expired(new_services, database_url):
    services = new_services(database_url=database_url)
    store(services, a_decision("quiet", 9), a_decision("busy", 9), a_decision("busy", 8))
    kept = store(services, a_decision("busy"))
    quiet, busy, last_expired, _ = (event.event_id for event in events_after(services))
    under_way = cursor_at(services, busy)
    with services.store.transaction() as transaction:
        transaction.trail.delete_before(datetime.now(UTC) - timedelta(1), 100)
    for read in (lambda: cursor_at(services, busy), lambda: next_page(services.store, under_way)):
        with pytest.raises(MsdgrError) as caught:
            read()
        assert caught.value.code == "events_expired"
    assert ids(events_after(services, last_expired)) == ids(events_after(services)) == kept
    assert events_after(services, quiet, gallery="quiet") == []


def test_a_saved_position_still_holds_after_a_move_to_another_database(new_services, postgres_url, tmp_path):
    old, new = new_services(), new_services(database_url=postgres_url, data_dir=tmp_path / "new")
    made = store(old, *(a_decision(camera="lobby") for _ in range(3)))
    export(old, ADMIN, tmp_path / "export", "a long passphrase")
    for _ in range(2):
        restore(new, ADMIN, tmp_path / "export", "a long passphrase")
    assert events_after(new) == events_after(old)
    made += store(new, a_decision())
    assert ids(events_after(new, events_after(old)[0].event_id)) == made[1:]


def test_a_slow_reader_is_not_sent_a_name_that_was_erased_while_they_waited(new_services, monkeypatch):
    monkeypatch.setattr(feed, "FRESH_SECONDS", -1)  # Every reader counts as slow.
    admin, names = Direct(services := new_services(api_key="secret")), []
    admin.enroll("ann", face(1))
    for _ in range(2):
        admin.verify(face(1), "ann")

    async def send(event):
        if event is None:
            return
        names.append(event.subject_id)
        if len(names) == 2:
            raise ConnectionError
        admin.delete("ann")

    with pytest.raises(ConnectionError):
        asyncio.run(
            feed.Feed(services, asyncio.to_thread).follow("Bearer secret", cursor_at(services, "0"), send)
        )
    assert names == ["ann", None]


def test_housekeeping_and_a_waiting_reader_do_no_more_work_in_a_long_trail(new_services):
    """On SQLite, all doors wait while housekeeping writes."""
    admin, steps = Direct(services := new_services()), count()
    admin.call("CreateGallery", snapshot_hours=1)
    with services.store.reading(admin.gallery) as gallery:
        snapshot = Snapshot(gallery.id, b"picture")

    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: next(steps) < 0, 1)

    def steps_after_adding(decisions):
        with services.store.transaction() as transaction:
            for _ in range(decisions):
                transaction.trail.append(entry := a_decision())
                transaction.snapshots.add(entry.entry_id, snapshot, None)
        listen(Pool, "checkout", count_steps)
        start = next(steps)
        try:
            delete_expired(services)
            next_page(services.store, cursor_at(services, "", gallery="door", camera="gate"))
        finally:
            remove(Pool, "checkout", count_steps)
        return next(steps) - start

    few, many = steps_after_adding(2), steps_after_adding(200)
    assert many < few + 200


def stalled_rest_reader(service, stack):
    reader = stack.enter_context(socket.socket())
    reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    reader.connect(("127.0.0.1", service.rest.base_url.port))
    headers = f"Host: x\r\nAuthorization: Bearer {service.key}\r\nLast-Event-ID: 0"
    reader.sendall(f"GET /events HTTP/1.1\r\n{headers}\r\n\r\n".encode())


def stalled_grpc_reader(service, stack):
    options = {"grpc.enable_http_proxy": 0, "grpc.http2.bdp_probe": 0, "grpc.http2.lookahead_bytes": 1024}
    channel = stack.enter_context(grpc.insecure_channel(service.grpc_address, list(options.items())))
    request = pb.WatchEventsRequest(last_event_id="0").SerializeToString()
    metadata = [("authorization", f"Bearer {service.key}")]
    stack.callback(channel.unary_stream("/msdgr.v1.Matcher/WatchEvents")(request, 300, metadata).cancel)


@pytest.mark.slow
def test_readers_who_stop_reading_hold_up_no_door_no_other_key_and_no_shutdown(new_services, tmp_path):
    # These fill every buffer on the way to a reader, because each character takes 12 bytes in JSON.
    long = {"key_name": "𝄞" * 2000}
    services = new_services()
    store(services, a_decision(days_ago=100))
    delete_expired(services)
    store(services, *(a_decision().model_copy(update=long) for _ in range(600)))
    with (
        local_service(tmp_path, MSDGR_STREAMS="2", MSDGR_STOP_SECONDS="600") as service,
        ExitStack() as stack,
    ):
        admin = Rest(service, "door")
        statuses = [refused(read_events, kind(service, "door"), 1, "1").status for kind in (Rest, Grpc)]
        assert statuses == [410, grpc.StatusCode.OUT_OF_RANGE]
        stalled_rest_reader(service, stack)
        stalled_grpc_reader(service, stack)
        eventually(lambda: metric(service, "msdgr_event_readers") == 2)
        assert refused(read_events, admin, 1).code == "overloaded"
        stream = stack.enter_context(opened_events(admin.holder("audit"), last_event_id="0"))
        made = admin.verify(face(1), reference_image=face(1))["decision_id"]
        assert list(islice(stream, 601))[-1]["decision_id"] == made
        service.process.terminate()
        assert service.process.wait(60) == 0
        assert list(stream) == []
    assert '"error"' not in service.log.read_text()
