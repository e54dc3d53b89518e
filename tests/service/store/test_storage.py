import base64
import stat
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from examples.local_service import local_service
from msdgr_service.store.database.connections import Database
from msdgr_service.store.database.tables import Base
from tests.service.clients import Rest, refused
from tests.service.stored import query, stored_bytes
from tests.support import face


def test_the_migrations_make_the_tables(database_url):
    with closing(Database(database_url)) as database, database.reading() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []


def test_a_killed_server_loses_nobody_and_brings_nobody_back(tmp_path, database_url):
    with local_service(tmp_path, MSDGR_DATABASE_URL=database_url) as service:
        client = Rest(service, "door")
        for person in (1, 9, 3):
            client.enroll(f"p{person}", face(person), metadata={"badge": person})
        client.delete("p9")
        before = client.subjects(), client.identify(face(1, 3))["candidates"]
        service.process.kill()
    with local_service(tmp_path, MSDGR_DATABASE_URL=database_url) as service:
        client = Rest(service, "door")
        assert (client.subjects(), client.identify(face(1, 3))["candidates"]) == before
        assert not client.identify(face(9))["match"]


def test_nothing_personal_is_readable_in_the_files_or_the_log_and_a_delete_destroys_the_key(
    tmp_path, face_pack
):
    template = face_pack.extract(face(1)).template
    with local_service(tmp_path) as service:
        client = Rest(service, "door")
        client.enroll("subject-0417", face(1), metadata={"ward": "cardiology"})
        client.enroll("other", face(9))
        client.subject("subject-0417")
        secrets = [b"subject-0417", b"cardiology", service.key.encode(), template.nodes[0].tobytes()[:32]]
        secrets.append(template.embedding.tobytes()[:32])
        everything = stored_bytes(tmp_path) + service.log.read_bytes()
        assert b"door" in everything
        assert [secret for secret in secrets if secret in everything] == []
        keys = [wrapped for (wrapped,) in query(tmp_path, "SELECT wrapped FROM subject_keys ORDER BY slot")]
        client.delete("subject-0417")
        assert [key in stored_bytes(tmp_path) for key in keys] == [False, True]
    assert stat.S_IMODE((tmp_path / "data/master.key").stat().st_mode) == 0o600


def test_a_template_moved_to_another_subject_is_a_failure_and_not_a_match(tmp_path):
    with local_service(tmp_path) as service:
        client = Rest(service, "door")
        client.enroll("ann", face(1))
        client.enroll("bob", face(9))
        query(tmp_path, "UPDATE templates SET subject = (SELECT id FROM subjects ORDER BY since LIMIT 1)")
        assert refused(client.verify, face(9), "ann").code == "internal"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "data/master.key").unlink(), "restore"),
        (lambda folder: (folder / "data/master.key").write_bytes(base64.b64encode(bytes(32))), "not the one"),
        (lambda folder: query(folder, "UPDATE alembic_version SET version_num = '9999'"), "Upgrade msdgr"),
        (lambda folder: query(folder, "UPDATE collections SET pack_id = 'site-1'"), "the pack site-1"),
    ],
    ids=["lost key", "wrong key", "newer database", "missing pack"],
)
def test_data_that_cannot_be_read_stops_the_start(tmp_path, damage, cause):
    with local_service(tmp_path) as service:
        Rest(service, "door").enroll("ann", face(1))
    damage(tmp_path)
    with pytest.raises(RuntimeError, match=f"msdgr: .*{cause}"), local_service(tmp_path):
        pass
