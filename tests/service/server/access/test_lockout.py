"""Which verifications count towards a lock, what ends one, and where it is shown."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from msdgr.matching.search import Match
from msdgr_client import Client
from tests.service.clients import Direct, outcome
from tests.service.stored import command
from tests.support import eye, face


@pytest.fixture
def site(new_services):
    """Return an admin and a door. Ann is enrolled, and two misses lock her."""

    def make(**settings):
        admin = Direct(new_services(lockout_after=2, **settings))
        admin.enroll("ann", face(1))
        return admin, admin.holder("match")

    return make


def test_a_pair_with_too_little_evidence_is_not_a_miss(site, monkeypatch):
    _, door = site()
    with monkeypatch.context() as patch:
        patch.setattr(Match, "evidence", False)
        assert [outcome(door.verify, face(1), "ann") for _ in range(3)] == ["low_quality"] * 3
    assert door.verify(face(1), "ann")["match"]


@pytest.mark.parametrize(
    ("bar", "lift"),
    [({"suspended": True}, {"suspended": False}), ({"valid_until": "2020-01-01"}, {"valid_until": None})],
)
def test_a_barred_person_s_own_attempts_do_not_lock_them(site, bar, lift):
    admin, door = site()
    admin.update("ann", **bar)
    assert [outcome(door.verify, face(1), "ann") for _ in range(3)] == [None] * 3
    admin.update("ann", **lift)
    assert door.verify(face(1), "ann")["match"]


def test_a_match_resets_the_count_while_redis_hangs(site, redis):
    admin, door = site(redis_url=redis.url)
    assert not door.verify(face(9), "ann")["match"]
    redis.client.execute_command("CLIENT PAUSE", 60_000, "WRITE")
    assert door.verify(face(1), "ann")["match"]
    redis.client.execute_command("CLIENT UNPAUSE")
    admin.service.redis._retry_at = 0
    assert not door.verify(face(9), "ann")["match"]
    assert door.verify(face(1), "ann")["match"]


def test_a_lock_outlasts_a_restart_of_redis_and_of_the_server(site, new_services, redis):
    _, door = site(redis_url=redis.url)
    assert [outcome(door.verify, face(9), "ann") for _ in range(2)] == [None] * 2
    redis.kill()
    redis.start()
    restarted = Direct(new_services(lockout_after=2, redis_url=redis.url), key=door.key)
    assert [outcome(each.verify, face(1), "ann") for each in (door, restarted)] == ["locked"] * 2


def test_parallel_attempts_get_no_more_answers_than_the_limit(site, database_url):
    admin, door = site(database_url=database_url)
    with ThreadPoolExecutor(6) as pool:
        codes = list(pool.map(lambda _: outcome(door.verify, face(9), "ann"), range(6)))
    assert (codes.count(None), codes.count("locked")) == (2, 4)
    until = admin.subject("ann")["locked_until"]
    assert [outcome(door.verify, probe, "ann") for probe in (face(1), face(9))] == ["locked"] * 2
    assert admin.subject("ann")["locked_until"] == until


def test_a_subject_s_record_shows_a_lock_until_it_is_ended(rest, rpc):
    rest.enroll("ann", face(1))
    door, url, key = rest.holder("match"), str(rest.service.rest.base_url), rest.service.key
    for _ in range(9):
        door.verify(face(9), "ann")
    assert rest.subject("ann")["locked_until"] is None
    door.verify(face(9), "ann")

    with Client(url, key) as client:
        until = client.get_subject("ann", gallery=rest.gallery).locked_until
    assert timedelta(minutes=10) < until - datetime.now(UTC) <= timedelta(minutes=15)
    where = {"MSDGR_URL": url, "MSDGR_API_KEY": key, "MSDGR_GALLERY": rest.gallery}
    records = [each.subject("ann") for each in (rest, rpc)]
    records += [each.subjects()["subjects"][0] for each in (rest, rpc)]
    records.append(json.loads(command("subjects", "show", "ann", **where).stdout))
    assert {datetime.fromisoformat(each["locked_until"]) for each in records} == {until}
    assert command("subjects", "list", **where).stdout == "ann\t1\tlocked\n"

    rest.update("ann", unlock=True)
    assert [each.subject("ann").get("locked_until") for each in (rest, rpc)] == [None, None]


def test_an_admin_s_match_neither_ends_a_lock_nor_resets_the_count(site):
    admin, door = site()
    for _ in range(2):
        assert not door.verify(face(9), "ann")["match"]
        assert admin.verify(face(1), "ann")["match"]
    assert outcome(door.verify, face(1), "ann") == "locked"


def test_images_that_do_not_match_lock_the_subject_s_enrolment_and_not_their_door(site, database_url):
    admin, door = site(database_url=database_url)
    admin.enroll("ann", eye(0), modality="iris")
    clerk, before = admin.holder("enroll"), admin.subjects()
    assert outcome(clerk.enroll, "ann", face(9), dry_run=True) == "subject_mismatch"
    assert outcome(clerk.enroll, "ann", face(1, 3), dry_run=True) is None
    with ThreadPoolExecutor(3) as pool:
        codes = pool.map(lambda _: outcome(clerk.enroll, "ann", eye(2), modality="iris"), range(3))
    assert sorted(codes) == ["forbidden", "locked", "locked"]
    assert door.verify(face(1), "ann")["match"]
    assert outcome(clerk.enroll, "ann", face(1, 3)) == "locked"
    assert admin.subjects() == before
    assert outcome(admin.holder("enroll", "edit").enroll, "ann", face(1, 3), dry_run=True) is None
    admin.update("ann", unlock=True)
    assert clerk.enroll("ann", face(1, 3))["added"] == 1
