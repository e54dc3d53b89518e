import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from msdgr_service.index.faiss_index import FaissIndex


@given(st.integers(0, 2**32), st.integers(1, 12))
def test_the_shortlist_is_that_of_an_exhaustive_search_whatever_came_and_went(seed, count):
    rng, index = np.random.default_rng(seed), FaissIndex("cpu")
    # A few subjects own most templates, and would crowd the others out of a plain top k.
    rows = [(template, int(rng.geometric(0.3)), rng.normal(size=8)) for template in range(80)]
    gone = rng.permutation(80)[: rng.integers(81)].tolist()
    index.add(rows)
    index.remove(gone)
    views = rng.normal(size=(3, 8))
    left = sorted((row for row in rows if row[0] not in gone), key=lambda row: -(views @ row[2]).max())
    wanted = list(dict.fromkeys(subject for _, subject, _ in left))
    assert index.nearest(views, count) == wanted[:count]
    assert index.subjects == len(wanted)
