"""Mistakes that are easy to make with keys are refused or pointed out."""

import asyncio
import json

import pytest

from msdgr_client import AsyncClient, Client, Denied
from tests.service.clients import Grpc, Rest, outcome
from tests.support import face


def test_a_key_is_not_made_in_a_database_that_nobody_asked_for(msdgr, tmp_path):
    done = msdgr("keys", "create", "door")
    assert (done.returncode, done.stdout) == (1, "")
    assert "--data-dir" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_key_can_be_made_before_the_first_start_in_a_folder_that_is_named(quick_msdgr, tmp_path):
    first = quick_msdgr("keys", "create", "admin", "--data-dir", "msdgr-data")
    assert f"no database in {tmp_path / 'msdgr-data'}" in first.stderr
    assert "no database" not in quick_msdgr("keys", "create", "door").stderr
    assert len(quick_msdgr("keys", "list").stdout.splitlines()) == 2


def test_a_key_for_a_gallery_that_does_not_exist_comes_with_a_warning(quick_msdgr, rest):
    rest.call("CreateGallery")
    for client in (rest, Grpc(rest.service, rest.gallery)):
        issued = client.call("CreateKey", name="door", scopes=["match"], galleries=[rest.gallery, "ofice"])
        [warning] = issued["warnings"]
        assert ("ofice" in warning, rest.gallery in warning) == (True, False)
    for where in (["--data-dir", rest.service.log.with_name("data")], ["--url", rest.service.rest.base_url]):
        assert "ofice" in quick_msdgr("keys", "create", "door", "--gallery", "ofice", *where).stderr
        assert (
            "Warning" not in quick_msdgr("keys", "create", "door", "--gallery", rest.gallery, *where).stderr
        )


@pytest.fixture
def key(rest):
    """The secret of a key that is only for `rest`'s gallery."""
    return rest.holder("match", "enroll", "read", "edit", "delete", galleries=[rest.gallery]).key


@pytest.mark.parametrize("kind", [Rest, Grpc])
def test_a_key_for_one_gallery_does_not_have_to_name_it(kind, rest, key):
    unnamed = kind(rest.service, None, key)
    unnamed.enroll("ann", face(5))
    assert rest.names() == ["ann"]
    assert unnamed.verify(face(5, 2), "ann")["match"]
    assert unnamed.identify(face(5, 2))["subject_id"] == "ann"
    assert outcome(unnamed.identify, face(5, 2), gallery="default") == "forbidden"
    for_two = kind(rest.service, None, rest.holder("match", galleries=[rest.gallery, "other"]).key)
    assert outcome(for_two.identify, face(5, 2)) == "forbidden"


def test_nor_does_it_in_a_stream(rest, key):
    rest.enroll("ann", face(5))
    unnamed = Grpc(rest.service, None, key)
    with unnamed.channel() as channel:
        assert [reply.result.subject_id for reply in unnamed.stream(channel, [(1, face(5, 2))])] == ["ann"]


def test_nor_does_it_in_the_python_client_or_the_commands(quick_msdgr, rest, key, tmp_path):
    url, unnamed = str(rest.service.rest.base_url), {"MSDGR_GALLERY": None, "MSDGR_API_KEY": key}
    (tmp_path / "b.png").write_bytes(face(5, 2))
    with Client(url, key) as client:
        client.enroll("ann", face(5))
        client.update_subject("ann", metadata={"badge": 7})
        assert client.get_subject("ann").gallery == rest.gallery
        with pytest.raises(Denied):
            client.delete_subject("ann", gallery="default")
    assert quick_msdgr("identify", "b.png", **unnamed).stdout == "ann: match\n"
    assert json.loads(quick_msdgr("subjects", "show", "ann", **unnamed).stdout)["metadata"] == {"badge": 7}
    quick_msdgr("subjects", "delete", "ann", "--gallery", "default", status=3, **unnamed)

    async def delete():
        async with AsyncClient(url, key) as client:
            await client.delete_subject("ann")

    asyncio.run(delete())
    assert rest.names() == []
