"""A replica, a lock or a Redis server that hangs holds up only the calls that need it."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

from redis import Connection

from examples.local_service import local_service
from msdgr_service.server import services as services_module
from msdgr_service.server.api.gateway import Gateway
from msdgr_service.store.shared_redis import RedisUnreachable, SharedRedis
from tests.service.clients import Direct, Rest, outcome
from tests.service.servers import cluster_is_whole, eventually, frozen, running_redis
from tests.service.stalling import gallery_locked
from tests.support import face


def test_writes_that_wait_for_a_lock_leave_doors_and_admins_their_workers(tmp_path, postgres_url):
    settings = {"MSDGR_WORKERS": "2", "MSDGR_LOCK_SECONDS": "600"}
    with (
        local_service(tmp_path, MSDGR_DATABASE_URL=postgres_url, **settings) as service,
        ThreadPoolExecutor() as pool,
    ):
        admin = Rest(service, "door")
        admin.enroll("ann", face(1))
        door = admin.holder("match")
        with gallery_locked(postgres_url, "door") as waiting:
            writes = [pool.submit(admin.enroll, f"p{person}", face(person)) for person in (3, 9)]
            eventually(lambda: waiting() == 2)
            assert door.verify(face(1), "ann")["match"]
            assert door.identify(face(1))["match"]
            admin.call("RevokeKey", key_id=door.key_id)
            assert waiting() == 2
        assert [write.result()["subject_id"] for write in writes] == ["p3", "p9"]


def test_a_replica_that_freezes_in_mid_write_loses_its_lock(tmp_path, new_services, postgres_url):
    other = Direct(new_services(database_url=postgres_url))
    other.enroll("ann", face(1))
    with (
        local_service(tmp_path, MSDGR_DATABASE_URL=postgres_url, MSDGR_LOCK_SECONDS="3") as service,
        ThreadPoolExecutor() as pool,
        ExitStack() as freeze,
    ):
        replica = Rest(service, "door")
        with gallery_locked(postgres_url, "door") as waiting:
            interrupted = pool.submit(outcome, replica.enroll, "bob", face(3))
            eventually(waiting)
            freeze.enter_context(frozen(service.process.pid))
        # The frozen replica was next in line, so it now has the lock.
        assert pool.submit(other.enroll, "cy", face(9)).result(60)["subject_id"] == "cy"
        freeze.close()
        assert interrupted.result() == "unavailable"
        assert replica.names() == ["ann", "cy"]
        with gallery_locked(postgres_url, "door"):
            assert outcome(replica.enroll, "bob", face(3)) == "unavailable"
        assert replica.enroll("bob", face(3))


def test_searches_that_wait_for_redis_leave_verifications_their_workers(new_services, redis, monkeypatch):
    monkeypatch.setattr(services_module, "INDEX_TIMEOUT", 600)
    services = new_services(index="redis", redis_url=redis.url, api_key="k", workers=1)
    Direct(services, "default").enroll("ann", face(1))

    async def call(gateway, name, **fields):
        async with gateway.admitted(name, "Bearer k", "1") as ticket:
            return await ticket.answer({"image": [face(1)], **fields})

    async def check(gateway):
        with frozen(redis.process.pid):
            search = asyncio.create_task(call(gateway, "identify"))
            for _ in range(2):
                assert (await asyncio.wait_for(call(gateway, "verify", subject_id="ann"), 60)).match
            assert not search.done()
        assert (await search).match

    with closing(Gateway(services)) as gateway:
        asyncio.run(check(gateway))


def test_after_one_timeout_no_call_is_sent_to_a_hung_redis(redis, monkeypatch):
    def recording(*arguments, **options):
        senders.add(threading.current_thread())
        return send(*arguments, **options)

    senders, send = set(), Connection.send_packed_command
    with closing(SharedRedis(redis.url, "own", 0.5)) as shared:
        eventually(shared.ping)
        with frozen(redis.process.pid):
            assert not shared.ping()
            monkeypatch.setattr(Connection, "send_packed_command", recording)
            eventually(lambda: not shared.ping() and senders)
            assert threading.current_thread() not in senders
        eventually(shared.ping)


def test_a_cluster_is_found_without_the_node_that_its_url_names():
    def read(shared):
        with suppress(RedisUnreachable), shared.client() as client:
            return client.get("name")

    options = {"repl-diskless-sync-delay": 0}
    with running_redis(True, options) as first, running_redis(True, options) as second:
        first.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        second.client.execute_command("CLUSTER", "MEET", "127.0.0.1", first.port, first.bus)
        eventually(lambda: cluster_is_whole([first, second]))
        first.client.set("name", "ann")
        second.client.execute_command("CLUSTER", "REPLICATE", first.client.execute_command("CLUSTER", "MYID"))
        eventually(lambda: second.client.dbsize() and first.client.set("other", 1) and knows_a_replica(first))
        with closing(SharedRedis(first.url, "own", 60)) as running:
            assert read(running) == b"ann"
            first.kill()
            assert read(running) is None
            second.client.execute_command("CLUSTER", "FAILOVER", "TAKEOVER")
            assert eventually(lambda: read(running)) == b"ann"
        with closing(SharedRedis(f"{first.url},{second.url}", "own", 60)) as starting:
            assert read(starting) == b"ann"


def knows_a_replica(node):
    ((_, _, *holders),) = node.client.execute_command("CLUSTER", "SLOTS")
    return len(holders) == 2
