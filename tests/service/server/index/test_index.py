"""The same tests for both kinds of index. The Redis index runs on a cluster of three nodes."""

import asyncio
import shutil
import threading
import uuid
from contextlib import ExitStack, closing

import faiss
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from examples.local_service import local_service
from msdgr.arrays import unit
from msdgr.errors import MsdgrError
from msdgr_service.server.api.gateway import Gateway
from msdgr_service.server.index.base import IndexBehind, nearest_subjects
from msdgr_service.server.index.faiss_index import FaissBackend, FaissIndex
from msdgr_service.server.index.redis_index import MEMBER, SHARDS, RedisBackend
from msdgr_service.store.galleries.changes import START, ChangeLog, Changes, LogPosition, Member
from msdgr_service.store.shared_redis import SharedRedis
from tests.service.clients import Direct, Rest, outcome, refused
from tests.service.servers import cluster_is_whole, eventually
from tests.service.stored import any_vector, fill
from tests.support import face

ONE, TWO, THREE = LogPosition(1, 5), LogPosition(2, 3), LogPosition(3, 4)


@pytest.fixture(scope="module", params=["faiss", "redis"])
def backend(request):
    if request.param == "faiss":
        return FaissBackend("cpu")
    return RedisBackend(SharedRedis(request.getfixturevalue("cluster")[0].url, uuid.uuid4().hex, 60))


@pytest.fixture(params=["faiss", "redis"])
def index_settings(request):
    return (
        {"index": "redis", "redis_url": request.getfixturevalue("cluster")[0].url}
        if request.param == "redis"
        else {}
    )


def held(services, gallery="door"):
    """How many vectors the gallery's index has, without catching it up."""
    with services.store.reading(gallery) as found:
        index = services.indexes.backend.index(found.collections["face"].id)
    return len(index.neighbours(any_vector(services), 10_000, START))


def follow(index, *log):
    """Apply the changes as a follower does. That takes several rounds if a shard is reset."""
    for _ in range(3):
        for changes in log:
            index.apply(changes)
        if index.positions() == {log[-1].until}:
            break


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 12))
def test_the_shortlist_is_that_of_an_exhaustive_search_whatever_came_and_went(backend, seed, count):
    rng, index = np.random.default_rng(seed), backend.index(seed)
    index.clear()
    # A few subjects own most templates, and would crowd the others out of a plain top k.
    rows = {Member(int(rng.geometric(0.3)), template): unit(rng.normal(size=8)) for template in range(80)}
    gone = [list(rows)[row] for row in rng.permutation(80)[: rng.integers(81)]]
    follow(index, Changes(START, ONE, [], rows), Changes(ONE, TWO, gone, {}))
    views, nearness = unit(rng.normal(size=(3, 8))), {}
    for member in rows.keys() - set(gone):
        nearness[member.subject] = max(nearness.get(member.subject, -1), (views @ rows[member]).max())
    cosines = nearest_subjects(index, views, count, TWO)
    found = [nearness[subject] for subject in cosines]
    assert list(cosines.values()) == pytest.approx(found, abs=0.02)
    assert found == pytest.approx(
        sorted(nearness.values(), reverse=True)[:count], abs=0.02
    )  # Redis rounds to int8.


def test_a_late_follower_brings_nothing_back_and_a_stale_index_does_not_answer(backend):
    index, member, vectors = backend.index(2**62), Member(1, 5), np.ones((1, 8))
    arrival, removal = Changes(START, ONE, [], {member: vectors[0]}), Changes(ONE, TWO, [member], {})
    index.apply(removal)
    assert index.positions() == {START}
    index.apply(arrival)
    assert list(nearest_subjects(index, vectors, 5, ONE)) == [1]
    with pytest.raises(IndexBehind):
        index.neighbours(vectors, 5, TWO)
    index.apply(removal)
    index.apply(arrival)
    assert (index.positions(), index.neighbours(vectors, 5, TWO)) == ({TWO}, [])


def test_a_shard_too_large_to_scan_still_finds_weak_probes(backend):
    rng, index = np.random.default_rng(0), backend.index(2**61)
    vectors = unit(rng.normal(size=(2300, 48)))
    index.apply(Changes(START, ONE, [], {Member(SHARDS * row, row): v for row, v in enumerate(vectors)}))
    for row in range(30):
        probe = unit(vectors[row : row + 1] + 0.15 * rng.normal(size=48))
        assert SHARDS * row in nearest_subjects(index, probe, 64, ONE)


def test_an_index_that_followed_a_lost_history_starts_again(new_services, tmp_path, index_settings):
    client = Direct(services := new_services(**index_settings))
    client.enroll("ann", face(1))
    services.database.close()
    backup = shutil.copy(tmp_path / "data/msdgr.db", tmp_path / "backup")
    for person in (2, 3, 4):
        client.enroll(f"lost {person}", face(person))
    services.database.close()
    shutil.copy(backup, tmp_path / "data/msdgr.db")
    client.enroll("cy", face(5), force=True)
    assert client.identify(face(5))["subject_id"] == "cy"
    assert held(services) == 2


def test_a_start_loads_what_the_logs_would_give_without_replaying_them(
    new_services, database_url, monkeypatch
):
    monkeypatch.setattr("msdgr_service.store.galleries.vectors.BATCH", 4)
    client = Direct(running := new_services(database_url=database_url))
    client.enroll("ann", face(1))
    fill(running, "other", face(9), 8)
    fill(running, "door", face(9), 10, seed=1)
    client.delete("filler-3")
    assert running.indexes.follow()
    with monkeypatch.context() as patch:
        patch.delattr(ChangeLog, "after")
        started = new_services(database_url=database_url)
    for collection in running.store.versions():
        loaded, replayed = (each.indexes.backend.index(collection) for each in (started, running))
        assert loaded.positions() == replayed.positions()
        probe = any_vector(running)
        assert loaded.neighbours(probe, 99, START) == replayed.neighbours(probe, 99, START)
    assert (held(started), held(started, "other")) == (10, 8)
    client.delete("ann")
    assert started.indexes.follow()
    assert held(started) == 9


def test_what_is_written_while_the_indexes_load_is_not_lost(new_services, database_url, monkeypatch):
    monkeypatch.setattr("msdgr_service.store.galleries.vectors.BATCH", 2)
    client = Direct(running := new_services(database_url=database_url))
    client.enroll("ann", face(1))
    fill(running, "door", face(9), 10)
    fill_batch, written = FaissIndex.fill, []

    def write_once_and_fill(*arguments):
        if not written:
            written.append(client.enroll("bob", face(5), force=True))
            for subject_id in ("ann", "filler-8", "filler-9"):
                client.delete(subject_id)
        fill_batch(*arguments)

    monkeypatch.setattr(FaissIndex, "fill", write_once_and_fill)
    started = new_services(database_url=database_url)
    assert held(started) == 9
    assert Direct(started).identify(face(5))["subject_id"] == "bob"
    assert not Direct(started).identify(face(1))["match"]


@pytest.mark.parametrize("fails", [False, True], ids=["loads", "fails to load"])
def test_a_large_index_loads_in_the_background_and_only_searches_wait(new_services, monkeypatch, fails):
    client = Direct(new_services())
    for name, person in (("ann", 1), ("bob", 9)):
        client.enroll(name, face(person))
    admin, lost = client.holder("admin").secret, client.holder("match")
    fill_batch, may_fill = (lambda *_: 1 / 0) if fails else FaissIndex.fill, threading.Event()
    monkeypatch.setattr("msdgr_service.server.index.faiss_index.MAX_LOADED_AT_ONCE", 1)
    monkeypatch.setattr(FaissIndex, "fill", lambda *arguments: may_fill.wait(60) and fill_batch(*arguments))
    gateway = Gateway(started := new_services(workers=1))

    async def call(name, key=admin, **fields):
        try:
            async with gateway.admitted(name, f"Bearer {key}", "test") as ticket:
                return await ticket.answer({"gallery": "door", **fields})
        except MsdgrError as error:
            return error.code

    async def while_it_loads():
        waiting = asyncio.gather(
            call("identify", image=[face(9, 2)]),
            call("identify", lost.secret, image=[face(9, 2)]),
            call("enroll", subject_id="copy", image=[face(9)]),
        )
        assert (await call("verify", subject_id="bob", image=[face(9, 2)])).match
        assert await call("update_subject", subject_id="bob", suspended=True) is None
        client.call("RevokeKey", key_id=lost.call("GetOwnKey")["key_id"])
        delete = asyncio.create_task(call("delete_subject", subject_id="ann"))
        assert (await call("verify", subject_id="bob", image=[face(9, 2)])).reason == "suspended"
        assert not any(each.done() for each in (waiting, delete))
        may_fill.set()
        await delete
        with pytest.raises(MsdgrError, match="still loading"):
            started.status()
        assert started.indexes.follow()
        return await waiting

    with closing(gateway), ExitStack() as at_the_end:
        at_the_end.callback(may_fill.set)
        search, *refusals = asyncio.run(while_it_loads())
        assert (search.reason, refusals) == ("suspended", ["unauthenticated", "duplicate"])
        assert (held(started), started.status()["status"]) == (1, "ready")


def test_an_index_that_fails_to_load_is_rebuilt_from_the_log(new_services, monkeypatch):
    Direct(new_services()).enroll("ann", face(1))
    monkeypatch.setattr(FaissIndex, "fill", lambda *_: 1 / 0)
    assert Direct(new_services()).identify(face(1, 2))["subject_id"] == "ann"


def test_the_thread_that_fills_the_indexes_keeps_to_the_limit_of_its_caller(new_services, monkeypatch):
    Direct(services := new_services()).enroll("ann", face(1))
    usual, limits = faiss.omp_get_max_threads(), []
    monkeypatch.setattr(FaissIndex, "fill", lambda *_: limits.append(faiss.omp_get_max_threads()))
    faiss.omp_set_num_threads(997)  # No new thread has this limit by default.
    try:
        FaissBackend("cpu").load(services.store, threading.Event())
    finally:
        faiss.omp_set_num_threads(usual)
    assert limits == [997]


def test_other_replicas_purge_without_being_asked(new_services, index_settings):
    writer, other = Direct(new_services(**index_settings)), new_services(**index_settings)
    writer.enroll("ann", face(1))
    writer.enroll("bob", face(9))
    assert other.indexes.follow()
    assert held(other) == 2
    writer.delete("ann")
    assert held(writer.service) == 1
    assert other.indexes.follow()
    assert held(other) == 1
    writer.call("DeleteGallery", erase_subjects=True)
    other.indexes.follow()
    assert writer.service.indexes.backend.collections() == other.indexes.backend.collections() == set()


@pytest.mark.parametrize("lost", ["vectors", "state"])
def test_a_lost_key_is_rebuilt_before_the_answer(new_services, cluster, lost):
    client = Direct(services := new_services(index="redis", redis_url=cluster[0].url))
    client.enroll("ann", face(1))
    client.identify(face(1))
    names = [
        (node, name)
        for node in cluster
        for name in node.client.keys(f"{services.redis.prefix}:index:*:{lost}")
    ]
    assert sum(node.client.delete(name) for node, name in names)
    assert client.identify(face(1))["subject_id"] == "ann"


@pytest.mark.parametrize("change", ["removal", "replacement"])
def test_a_change_that_could_crash_redis_starts_its_shard_again(redis, change):
    """Four members link to a hub on level 1. Without the hub they form two pairs, and Redis loses one."""
    index, key = RedisBackend(SharedRedis(redis.url, "own", 60)).index(1), "own:index:{1:0}"
    low, hub, entry, partner, stranded, last = members = [Member(SHARDS * n, n) for n in range(6)]
    axes = np.eye(8)
    rows = dict(zip(members, axes[0] + [0.55 * axes[1], 0 * axes[0], *0.6 * axes[1:5]], strict=True))
    index.apply(Changes(START, ONE, [], {}))
    for member, vector in rows.items():
        vectors, name, layers = f"{key}:vectors", MEMBER.pack(*member), 1 if member == low else 2
        while len(redis.client.execute_command("VLINKS", vectors, name) or []) != layers:
            redis.client.vset().vadd(vectors, vector.tolist(), name)  # Each time, Redis draws the level anew.
    redis.client.hset(f"{key}:state", "size", len(rows))
    log = [Changes(START, ONE, [], rows), Changes(ONE, TWO, [hub, partner, entry], {})]
    index.apply(log[1])
    assert index.positions() == {TWO}

    removed, added = ([stranded], {}) if change == "removal" else ([], {stranded: rows[stranded]})
    log.append(Changes(TWO, THREE, removed, added))
    index.apply(log[2])
    assert index.positions() == {START, THREE}
    with pytest.raises(IndexBehind):
        index.neighbours(axes[:1], 6, THREE)
    follow(index, *log)
    assert set(nearest_subjects(index, axes[:1], 6, THREE)) == {each.subject for each in (low, last, *added)}


def test_a_lost_node_is_unavailable_until_its_shards_are_rebuilt(new_services, tmp_path, cluster):
    client = Direct(services := new_services(index="redis", redis_url=cluster[0].url))
    client.enroll("ann", face(1))
    fill(services, "door", face(9), 2100)
    assert "being rebuilt" in refused(client.identify, face(1)).detail
    with local_service(tmp_path, MSDGR_INDEX="redis", MSDGR_REDIS_URL=cluster[0].url) as service:
        rest = Rest(service, "door")
        eventually(lambda: outcome(rest.identify, face(1)) is None)
        assert all(node.client.keys(f"{services.redis.prefix}:index:*:vectors") for node in cluster)
        cluster[1].kill()
        try:
            assert outcome(rest.identify, face(1)) == "unavailable"
            assert rest.verify(face(1), "ann")["match"]
            assert "can no longer match" in refused(rest.delete, "filler-0").detail
        finally:
            cluster[1].start()
            eventually(lambda: cluster_is_whole(cluster))
        eventually(lambda: outcome(rest.identify, face(1)) is None)
        assert rest.identify(face(1))["subject_id"] == "ann"
        assert held(services) == 2100
