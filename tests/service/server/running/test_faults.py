"""Nothing acknowledged is lost, nothing deleted returns, and the service recovers by itself."""

import itertools
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pytest

from examples.local_service import local_service
from tests.service.clients import Direct, Grpc, Refused, Rest, outcome, refused
from tests.service.servers import eventually, running_postgres
from tests.support import face


class Writer:
    """Enrols and deletes until a call fails, and knows what was acknowledged."""

    def __init__(self):
        self.there, self.gone, self._numbers = set(), set(), itertools.count()

    def run(self, client, most=400):
        with suppress(Refused, httpx.TransportError):
            for _ in range(most):
                name = f"p{(number := next(self._numbers))}"
                client.enroll(name, face(1), face(1, 3), force=True)
                if number % 2:
                    client.delete(name)
                (self.gone if number % 2 else self.there).add(name)

    @contextmanager
    def under_way(self, client):
        with ThreadPoolExecutor() as pool:
            enough = len(self.gone) + 3
            runs = [pool.submit(self.run, client) for _ in range(3)]
            eventually(lambda: len(self.gone) >= enough)
            yield
            for run in runs:
                run.result()

    def check(self, client):
        subjects = client.subjects(limit=1000)["subjects"]
        names = {each["subject_id"] for each in subjects}
        assert self.there <= names
        assert not self.gone & names
        assert {len(each["templates"]) for each in subjects} == {2}
        assert {
            each["subject_id"] for each in client.identify(face(1), top_k=100, explain=False)["candidates"]
        } == names


def test_killed_in_mid_write(tmp_path, database_url):
    writer = Writer()
    for again in (True, True, False):
        with local_service(tmp_path, MSDGR_DATABASE_URL=database_url) as service:
            if writer.there:
                writer.check(Rest(service, "door"))
            if again:
                with writer.under_way(Rest(service, "door")):
                    service.process.kill()


def test_postgresql_crashes_and_comes_back(tmp_path):
    with (
        running_postgres() as postgres,
        local_service(tmp_path, MSDGR_DATABASE_URL=postgres.new_database()) as service,
    ):
        client, writer = Rest(service, "door"), Writer()
        with writer.under_way(client):
            postgres.crash()
        assert (
            outcome(client.identify, face(1))
            == outcome(Grpc(service, "door").verify, face(1), "p0")
            == "unavailable"
        )
        assert [service.rest.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        postgres.start()
        eventually(lambda: service.rest.get("/readyz").is_success)
        writer.check(client)


def test_the_disk_fills_and_is_cleared(tmp_path):
    """A limit on the size of the server's files simulates a full disk, and needs no mount."""
    with local_service(tmp_path) as service:
        client, writer = Rest(service, "door"), Writer()
        writer.run(client, 4)
        room = (tmp_path / "data/msdgr.db").stat().st_size + 100_000
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        writer.run(client)
        eventually(lambda: outcome(client.enroll, "more", face(1), face(1, 3), force=True) == "unavailable")
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        before = len(writer.there)
        writer.run(client, 2)
        assert len(writer.there) == before + 1
        writer.check(client)
    with local_service(tmp_path) as service:
        writer.check(Rest(service, "door"))


def test_a_write_holds_on_every_replica_with_redis_up_or_down(
    tmp_path_factory, postgres_url, redis, master_key
):
    settings = {
        "MSDGR_DATABASE_URL": postgres_url,
        "MSDGR_MASTER_KEY": master_key,
        "MSDGR_REDIS_URL": redis.url,
    }
    with (
        local_service(tmp_path_factory.mktemp("one"), **settings) as one,
        local_service(tmp_path_factory.mktemp("two"), **settings) as two,
    ):
        writer = Rest(one, "door")
        reader = Rest(two, "door", writer.holder("match", "scores").key)
        for person, then in enumerate((redis.kill, redis.start, redis.client.ping), 1):
            writer.enroll(f"p{person}", face(person))
            assert reader.identify(face(person))["subject_id"] == f"p{person}"
            writer.update(f"p{person}", suspended=True)
            assert not reader.identify(face(person))["match"]
            writer.delete(f"p{person}")
            assert reader.identify(face(person))["candidates"] == []
            then()


def test_enrolments_and_deletes_of_one_subject_at_once_leave_it_whole_or_gone(new_services, database_url):
    replicas = [Direct(new_services(database_url=database_url)) for _ in range(2)]
    replicas[0].call("CreateGallery")

    def act(turn):
        client = replicas[turn % 2]
        if turn % 3 == 1:
            return outcome(client.delete, "ann")
        return outcome(client.enroll, "ann", face(1, 1 + turn % 4), face(1, 5), mode="replace", force=True)

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(act, range(30))) <= {None, "not_found"}
    subjects = replicas[0].subjects()["subjects"]
    assert [len(each["templates"]) for each in subjects] in ([], [2])
    counts = replicas[0].call("GetGallery")["modalities"]["face"]
    assert (counts["subjects"], counts["templates"]) == (len(subjects), 2 * len(subjects))
    assert [len(client.identify(face(1))["candidates"]) for client in replicas] == [len(subjects)] * 2


def test_a_retried_enrolment_changes_nothing_even_after_a_delete(client):
    def enroll(photo=1):
        return client.enroll("ann", face(1, photo), mode="create", idempotency_key="try-1")

    with ThreadPoolExecutor() as pool:
        first, *others = pool.map(enroll, [1] * 3)
    assert others == [first] * 2
    assert refused(enroll, 3).code == "invalid_request"
    client.delete("ann")
    assert refused(enroll).code == "not_found"
    assert client.names() == []


@pytest.mark.parametrize("header", [{}, {"Idempotency-Key": "try-1"}])
def test_the_idempotency_key_may_be_a_header(rest, header):
    options = {
        "data": {"gallery": rest.gallery, "subject_id": "a", "mode": "create"},
        "files": {"image": face(1)},
    }
    codes = [outcome(rest.send, "POST", "/enroll", header, **options) for _ in range(2)]
    assert codes == [None, None if header else "exists"]
