"""The speed benchmark writes its galleries' rows itself, so it must follow changes to the store."""

from contextlib import closing

from benchmarks.speed.galleries import fill
from msdgr import Pack
from msdgr_service.common.settings import Settings
from msdgr_service.server.services import Services
from tests.service.clients import Direct
from tests.support import face


def test_the_service_can_search_a_gallery_that_the_benchmark_has_built(tmp_path):
    pack = Pack("face")
    mate, *others = (pack.extract(face(person)).template for person in (5, 9, 20, 39))
    fill(pack, tmp_path / "data", [mate], others, 30)

    services = Services(Settings(data_dir=tmp_path / "data"))
    with closing(services.database):
        answer = Direct(services, "default").identify(face(5, 2), top_k=100, explain=False)
    assert (answer["subject_id"], len(answer["candidates"])) == ("0", 30)
