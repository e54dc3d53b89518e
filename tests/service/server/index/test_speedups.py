"""What makes a search fast must not change its answer."""

import sqlite3
from contextlib import closing

import faiss
from threadpoolctl import threadpool_info, threadpool_limits

from msdgr_service.server.api.threads import worker_pool
from msdgr_service.server.index.template_cache import ENTRY_BYTES, TemplateCache
from msdgr_service.store.galleries.gallery import Gallery
from tests.service.clients import Direct
from tests.support import face


def with_three(services):
    client = Direct(services)
    for person in (1, 9, 3):
        client.enroll(f"p{person}", face(person))
    return client


def cached(client):
    return len(client.service.indexes.template_cache), len(client.service.indexes.cohorts)


def test_a_worker_s_libraries_keep_to_one_thread():
    with threadpool_limits(2):
        assert faiss.omp_get_max_threads() == 2
        with worker_pool(1) as pool:
            assert {each["num_threads"] for each in pool.submit(threadpool_info).result()} == {1}


def test_a_second_search_reads_no_template_and_answers_alike(new_services, monkeypatch):
    client, read, real = with_three(new_services()), [], Gallery.shortlisted
    monkeypatch.setattr(Gallery, "shortlisted", lambda *args: read.append(len(args[1])) or real(*args))
    first, second = (client.identify(face(9, 2))["candidates"] for _ in range(2))
    assert (sum(read), second) == (3, first)


def test_a_cache_too_small_for_the_shortlist_changes_no_answer(new_services):
    client = with_three(new_services())
    wanted = client.identify(face(9, 2))["candidates"]
    one_entry = ENTRY_BYTES + len(client.service.packs.defaults["face"].extractor.blank().to_bytes())
    for max_bytes, held in ((int(1.5 * one_entry), 1), (100, 0)):
        cache = client.service.indexes.template_cache = TemplateCache(max_bytes)
        assert [client.identify(face(9, 2))["candidates"] for _ in range(2)] == [wanted] * 2
        assert len(cache) == held


def test_another_server_s_writes_hold_at_once_for_cached_subjects(new_services, database_url):
    writer, door = (
        with_three(new_services(database_url=database_url)),
        Direct(new_services(database_url=database_url)),
    )
    assert door.identify(face(9))["subject_id"] == "p9"
    writer.update("p9", suspended=True)
    assert door.identify(face(9))["candidates"][0]["barred"] == "suspended"
    writer.delete("p9")
    assert {each["subject_id"] for each in door.identify(face(9))["candidates"]} == {"p1", "p3"}


def test_a_delete_empties_this_server_s_cache_and_following_empties_the_others(new_services):
    here, there = with_three(new_services()), Direct(new_services())
    for client in (here, there):
        client.identify(face(9))
        client.service.indexes.follow()
        assert cached(client) == (3, 1)
    here.delete("p9")
    assert cached(here) == (0, 0)
    there.service.indexes.follow()
    assert cached(there) == (0, 0)


def test_what_was_cached_before_the_database_was_put_back_is_never_used(new_services, tmp_path):
    client = with_three(new_services())
    with (
        closing(sqlite3.connect(tmp_path / "data/msdgr.db")) as live,
        closing(sqlite3.connect(":memory:")) as copy,
    ):
        live.backup(copy)
        client.update("p9", metadata={"desk": 1})
        assert client.identify(face(9))["match"]
        copy.backup(live)
    client.update("p9", suspended=True)
    assert not client.identify(face(9))["match"]
