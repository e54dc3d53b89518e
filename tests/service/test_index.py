"""One suite for both indexes. Redis's runs on a cluster of three."""

import shutil
import uuid

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from examples.local_service import local_service
from msdgr.arrays import unit
from msdgr_service.index.base import Behind, nearest_subjects
from msdgr_service.index.faiss_index import FaissBackend
from msdgr_service.index.redis_index import SHARDS, RedisBackend
from msdgr_service.store.changes import START, Changes, Mark, Member
from msdgr_service.store.shared_redis import SharedRedis
from tests.service.clients import Direct, Rest, outcome, refused
from tests.service.servers import cluster_is_whole, eventually
from tests.service.stored import fill
from tests.support import face

ONE, TWO = Mark(1, 5), Mark(2, 3)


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


def held(engine, gallery="door"):
    """How many vectors the gallery's index has, without catching it up."""
    with engine.site.store.reading(gallery) as found:
        index = engine.indexes.backend.index(found.collections["face"].id)
    return len(index.neighbours(np.ones((1, 192)), 10_000, START))


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 12))
def test_the_shortlist_is_that_of_an_exhaustive_search_whatever_came_and_went(backend, seed, count):
    rng, index = np.random.default_rng(seed), backend.index(seed)
    index.clear()
    # A few subjects own most templates, and would crowd the others out of a plain top k.
    rows = {Member(int(rng.geometric(0.3)), template): unit(rng.normal(size=8)) for template in range(80)}
    gone = [list(rows)[row] for row in rng.permutation(80)[: rng.integers(81)]]
    index.apply(Changes(START, ONE, [], rows))
    index.apply(Changes(ONE, TWO, gone, {}))
    views, nearness = unit(rng.normal(size=(3, 8))), {}
    for member in rows.keys() - set(gone):
        nearness[member.subject] = max(nearness.get(member.subject, -1), (views @ rows[member]).max())
    found = [nearness[subject] for subject in nearest_subjects(index, views, count, TWO)]
    assert found == pytest.approx(
        sorted(nearness.values(), reverse=True)[:count], abs=0.02
    )  # Redis rounds to int8.


def test_a_late_follower_brings_nothing_back_and_a_stale_index_does_not_answer(backend):
    index, member, vectors = backend.index(2**62), Member(1, 5), np.ones((1, 8))
    arrival, removal = Changes(START, ONE, [], {member: vectors[0]}), Changes(ONE, TWO, [member], {})
    index.apply(removal)
    assert index.marks() == {START}
    index.apply(arrival)
    assert index.neighbours(vectors, 5, ONE) == [1]
    with pytest.raises(Behind):
        index.neighbours(vectors, 5, TWO)
    index.apply(removal)
    index.apply(arrival)
    assert (index.marks(), index.neighbours(vectors, 5, TWO)) == ({TWO}, [])


def test_a_shard_too_large_to_scan_still_finds_weak_probes(backend):
    rng, index = np.random.default_rng(0), backend.index(2**61)
    vectors = unit(rng.normal(size=(2300, 48)))
    index.apply(Changes(START, ONE, [], {Member(SHARDS * row, row): v for row, v in enumerate(vectors)}))
    for row in range(30):
        probe = unit(vectors[row : row + 1] + 0.15 * rng.normal(size=48))
        assert SHARDS * row in nearest_subjects(index, probe, 64, ONE)


def test_an_index_that_followed_a_lost_history_starts_again(new_engine, tmp_path, index_settings):
    client = Direct(engine := new_engine(**index_settings))
    client.enroll("ann", face(1))
    engine.site.database.close()
    backup = shutil.copy(tmp_path / "data/msdgr.db", tmp_path / "backup")
    for person in (2, 3, 4):
        client.enroll(f"lost {person}", face(person))
    engine.site.database.close()
    shutil.copy(backup, tmp_path / "data/msdgr.db")
    client.enroll("cy", face(5), force=True)
    assert client.identify(face(5))["subject_id"] == "cy"
    assert held(engine) == 2


def test_other_replicas_purge_without_being_asked(new_engine, index_settings):
    writer, other = Direct(new_engine(**index_settings)), new_engine(**index_settings)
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
def test_a_lost_key_is_rebuilt_before_the_answer(new_engine, cluster, lost):
    client = Direct(engine := new_engine(index="redis", redis_url=cluster[0].url))
    client.enroll("ann", face(1))
    client.identify(face(1))
    names = [
        (node, name) for node in cluster for name in node.client.keys(f"{engine.redis.prefix}:index:*:{lost}")
    ]
    assert sum(node.client.delete(name) for node, name in names)
    assert client.identify(face(1))["subject_id"] == "ann"


def test_a_lost_node_is_unavailable_until_its_shards_are_rebuilt(new_engine, tmp_path, cluster, face_pack):
    client = Direct(engine := new_engine(index="redis", redis_url=cluster[0].url))
    client.enroll("ann", face(1))
    fill(engine, "door", face_pack.extract(face(9)), 2100)
    assert "being rebuilt" in refused(client.identify, face(1)).detail
    with local_service(tmp_path, MSDGR_INDEX="redis", MSDGR_REDIS_URL=cluster[0].url) as service:
        rest = Rest(service, "door")
        eventually(lambda: outcome(rest.identify, face(1)) is None)
        assert all(node.client.keys(f"{engine.redis.prefix}:index:*:vectors") for node in cluster)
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
        assert held(engine) == 2100
