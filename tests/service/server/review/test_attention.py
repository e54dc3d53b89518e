"""The lists of subjects who need attention."""

from datetime import timedelta

from examples.orl import encoded, masked, orl
from msdgr_service.server.review import attention
from tests.service.clients import Direct, outcome
from tests.service.stored import restored
from tests.support import face

MASKED = encoded(masked(orl(5, 1)))


def concerns(client, kind, field, **fields):
    """Follow all pages, and return one field by the subject's id."""
    found, cursor = {}, ""
    while cursor is not None:
        page = client.call("ListAttention", kind=kind, cursor=cursor, **fields)
        found |= {each["subject"]["subject_id"]: each[field] for each in page["concerns"]}
        cursor = page.get("next_cursor")
    return found


def test_each_kind_lists_its_people_until_the_cause_is_gone(client):
    client.enroll("ann", face(1))
    client.enroll("bob", face(3))
    client.enroll("alias", face(3, 2), force=True)
    client.enroll("masked", MASKED, force=True)
    client.identify(face(1, 4), fpir=1e-12)
    client.identify(face(1, 3))
    client.verify(face(35), "ann")
    assert concerns(client, "often_refused", "refusals") == {}
    client.update("ann", suspended=True)
    client.identify(face(1, 3))
    assert concerns(client, "often_refused", "refusals", limit=1) == {"ann": 3}
    assert outcome(client.holder("read").call, "ListAttention", kind="often_refused") == "forbidden"

    for _ in range(2):  # The first review must not clear a flag that is needed.
        assert concerns(client, "same_face", "same_face_as", limit=1) == {"alias": "bob"}
        assert concerns(client, "poor_photos", "quality").keys() == {"masked"}
    client.delete("bob")
    good = client.enroll("masked", face(5, 2))["templates"][0]["template_id"]
    assert concerns(client, "same_face", "same_face_as") == concerns(client, "poor_photos", "quality") == {}
    client.call("DeleteTemplate", template_id=good)
    assert concerns(client, "poor_photos", "quality").keys() == {"masked"}


def test_only_unchecked_people_are_searched_for_and_only_once(site, exported, monkeypatch):
    first, second, searches = site(), site(), []
    first.enroll("bob", face(3))
    first.enroll("alias", face(3, 2), force=True)
    first.enroll("ann", face(1))
    search = attention.duplicate_of
    monkeypatch.setattr(
        attention, "duplicate_of", lambda *given: searches.append(given[-1]) or search(*given)
    )
    monkeypatch.setattr(attention, "REVIEW_SECONDS", 0)
    monkeypatch.setattr(attention, "MOST_REVIEWED", 2)
    assert (concerns(first, "same_face", "same_face_as"), searches) == ({"alias": "bob"}, ["alias"])

    restored(second, exported(first))
    for searched in (3, 2):
        searches.clear()
        assert concerns(second, "same_face", "same_face_as") == {"alias": "bob", "bob": "alias"}
        assert len(searches) == searched


def test_old_refusals_do_not_count(new_services, monkeypatch):
    client = Direct(new_services())
    client.enroll("ann", face(1))
    for _ in range(3):
        client.verify(face(35), "ann", explain=False)
    assert concerns(client, "often_refused", "refusals") == {"ann": 3}
    later = client.service.now() + timedelta(days=15)
    monkeypatch.setattr(client.service, "now", lambda: later)
    assert concerns(client, "often_refused", "refusals") == {}
