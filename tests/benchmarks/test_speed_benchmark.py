"""The speed benchmark writes its galleries' rows itself, so it must follow changes to the store."""

from contextlib import closing

import numpy as np

from benchmarks.speed.galleries import RANKED_FIRST, grow
from benchmarks.speed.people import People
from msdgr import Pack
from msdgr_service.common.settings import Settings
from msdgr_service.server.services import Services
from tests.service.clients import Direct
from tests.support import face


def test_the_service_can_search_a_gallery_that_the_benchmark_has_built(tmp_path):
    pack = Pack("face")
    mate, probe, *others = (
        pack.extract(face(*photo)).template for photo in [(5, 1), (5, 2), (9,), (20,), (39,)]
    )
    grow(pack, People([], [mate], [], [(probe, probe)], [], others), tmp_path, 30, None)
    assert np.load(tmp_path / RANKED_FIRST).tolist() == [[True, True]]

    services = Services(Settings(data_dir=tmp_path / "data"))
    with closing(services.database):
        answer = Direct(services, "default").identify(face(5, 2), top_k=100, explain=False)
    assert (answer["subject_id"], len(answer["candidates"])) == ("0", 30)
