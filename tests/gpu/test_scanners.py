import threading
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from msdgr.arrays import unit
from msdgr_service.server.index.codebook import codebook
from msdgr_service.server.index.faiss_index import FaissIndex
from msdgr_service.server.index.scanners import BlockScanner, CodeScanner, gpu_scanners
from msdgr_service.store.galleries.changes import START, Changes, LogPosition, Member
from tests.gpu.conftest import ON_A_GPU

BLOCKS = gpu_scanners(50) if ON_A_GPU else lambda width: BlockScanner(lambda: faiss.IndexFlatIP(width), 50)
both = pytest.mark.parametrize("scanner", [CodeScanner, BLOCKS], ids=["codes", "blocks"])


def nearest(index, probes, count):
    return [subject for subject, _ in index.neighbours(probes, count, START)]


def apply(index, removed, added):
    (position,) = index.positions()
    vectors = {Member(number, number): vector for number, vector in added.items()}
    index.apply(
        Changes(position, LogPosition(position.version + 1, 0), [Member(n, n) for n in removed], vectors)
    )


@both
@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_whatever_came_and_went_each_vector_finds_itself_and_none_that_left(scanner, seed):
    rng, index, held = np.random.default_rng(seed), FaissIndex(scanner, threading.Lock()), set()
    vectors = unit(rng.normal(size=(800, 64)))
    for start in range(0, 800, 200):
        gone = rng.permutation(list(held))[: rng.integers(len(held) + 1)].tolist()
        came = range(start, start + rng.integers(1, 200))
        apply(index, gone, {number: vectors[number] for number in came})
        held = held - set(gone) | set(came)
        assert all(nearest(index, vectors[[number]], 1) == [number] for number in held)
        assert all(set(nearest(index, vectors[[number]], 3)) <= held for number in gone)


def test_a_removed_vector_leaves_no_code_behind():
    vectors = unit(np.random.default_rng(0).normal(size=(100, 64))).astype(np.float16)
    left = vectors[:60].copy()
    left[[3, 40]] = vectors[[98, 99]]
    changed, fresh = CodeScanner(64), CodeScanner(64)
    changed.update(vectors, np.zeros(0, int))
    changed.update(left, np.array([3, 40]))
    fresh.update(left, np.zeros(0, int))
    codes, wanted = (faiss.AlignedTable_to_array(each._index.codes) for each in (changed, fresh))
    np.testing.assert_equal(np.trim_zeros(codes), np.trim_zeros(wanted))


@pytest.mark.parametrize("features", [7, 192, 512])
def test_the_rotation_keeps_inner_products_and_the_codes_are_nearly_those_of_faiss(features):
    vectors, book = unit(np.random.default_rng(0).normal(size=(50, features))), codebook(features)
    rotated, scanner = book.rotated(vectors), CodeScanner(features)
    np.testing.assert_allclose(rotated @ rotated.T, vectors @ vectors.T, atol=1e-5)
    assert (book.codes(vectors) == scanner._index.pq.compute_codes(rotated)).mean() > 0.9


def test_a_search_does_not_depend_on_uninitialised_memory(monkeypatch):
    vectors, scanner = unit(np.random.default_rng(0).normal(size=(100, 64))), CodeScanner(64)
    scanner.update(vectors, np.zeros(0, int))
    fill = {np.float32: np.finfo(np.float32).max}
    monkeypatch.setattr(np, "empty", lambda shape, dtype: np.full(shape, fill.get(dtype, 0), dtype))
    assert 7 in scanner.candidates(vectors[[7]], 3)


@both
@pytest.mark.parametrize("features", [192, 512])
def test_weak_probes_keep_their_nearest(scanner, features):
    rng, index = np.random.default_rng(0), FaissIndex(scanner, threading.Lock())
    vectors = unit(rng.normal(size=(3000, features)))
    apply(index, [], dict(enumerate(vectors)))
    for probe in unit(vectors[:50] + 0.25 * rng.normal(size=(50, features))):
        assert (vectors @ probe).argmax() in nearest(index, probe[None], 64)


@both
def test_searches_stay_right_while_others_come_and_go(scanner):
    index, vectors = (
        FaissIndex(scanner, threading.Lock()),
        unit(np.random.default_rng(0).normal(size=(400, 64))),
    )
    apply(index, [], dict(enumerate(vectors[:200])))
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda number: nearest(index, vectors[[number]], 1), [*range(100, 200)] * 5)
        for number in range(100):
            apply(index, [number], {number + 200: vectors[number + 200]})
    assert list(found) == [[number] for number in range(100, 200)] * 5
