from contextlib import closing

from benchmarks.subject_search import fill
from msdgr_service.common.settings import Settings
from msdgr_service.store.installation import Installation


def test_the_benchmark_s_subjects_are_ordinary_ones(tmp_path):
    fill(tmp_path, 3)
    store = Installation(Settings(data_dir=tmp_path)).store
    with closing(store.database), store.reading("default") as gallery:
        subject = gallery.subject("2")
        assert store.directories.of(gallery).members_of(["Ward 2"]) == {subject.id}
        assert len(gallery.templates([subject])) == 1
