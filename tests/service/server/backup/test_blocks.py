"""A list does not bring back an erased person, after a rebuild of the database or after an upgrade."""

from importlib import import_module

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import create_engine, text

from tests.service.stored import restored
from tests.support import face

MIGRATION = "msdgr_service.store.database.migrations.versions.0004_site_and_access_states"


def put(client, name, person):
    return client.call("ImportSubject", subject_id=name, images=[face(person)], list_name="staff")


def test_restoring_the_erasures_erases_whom_a_list_has_enrolled_again(site, exported):
    source, rebuilt = site(), site()
    for client in (source, rebuilt):
        put(client, "ann", 5)
        put(client, "bob", 39)
        client.enroll("cy", face(9))
    for name in ("ann", "cy"):
        source.call("ErasePerson", subject_id=name)
    report = restored(rebuilt, exported(source, erasures_only=True))
    assert rebuilt.names() == ["bob", "cy"]  # A block does not forbid an enrolment by hand.
    assert "The subject 'ann' in door: erased." in report.lines()


@pytest.mark.parametrize("way", ["export", "migration"])
def test_a_person_who_was_erased_before_there_were_blocks_gets_one(site, exported, database_url, way):
    client = site(database_url=database_url)
    for name, person in (("ann", 5), ("bob", 39), ("cy", 9)):
        client.enroll(name, face(person))
        client.call("ErasePerson", subject_id=name)
    client.enroll("bob", face(39))
    engine = create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        connection.execute(text("DELETE FROM blocks"))
    put(client, "cy", 9)  # as a sync of 0.2.0 did
    with engine.begin() as connection:
        if way == "migration":
            with Operations.context(MigrationContext.configure(connection)):
                import_module(MIGRATION).block_erased_people()
    engine.dispose()
    if way == "export":
        file, client = exported(client), site()
        restored(client, file)
    assert client.call("CheckImport", subject_ids=["ann", "bob", "cy"])["blocked"] == ["ann", "cy"]
