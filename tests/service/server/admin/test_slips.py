"""The API refuses or corrects slips: a change to an old version, a group's case, and a two-digit year."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.service.clients import outcome, refused
from tests.support import face


def test_a_change_to_an_old_version_of_a_subject_is_refused(client):
    client.enroll("ann", face(1), groups=["lab", "vault"], valid_until="2001-01-01")
    first = client.subject("ann")["version"]
    client.enroll("ann", face(1, 2))  # A new photo is no change to what a PATCH sets.
    client.update("ann", groups=["lab"], suspended=True, if_version=first)
    for version in (first, ""):
        assert outcome(client.update, "ann", groups=["lab", "vault"], if_version=version) == "stale"
    assert client.subject("ann")["groups"] == ["lab"]
    assert [len(client.subjects(**{name: "suspended"})["subjects"]) for name in ("status", "has_status")] == [
        0,
        1,
    ]
    client.delete("ann")
    client.enroll("ann", face(5), groups=["lab", "vault"], valid_until="2001-01-01")
    assert outcome(client.update, "ann", valid_until="", if_version=first) == "stale"


def test_a_change_to_an_old_version_of_a_gallery_destroys_nothing(client):
    first = client.call("CreateGallery")["version"]
    second = client.call("UpdateGallery", keep_images=True, if_version=first)["version"]
    client.enroll("ann", face(1))
    assert outcome(client.call, "UpdateGallery", keep_images=False, if_version=first) == "stale"
    assert client.subject("ann")["templates"][0]["image_kept"]
    assert client.call("UpdateGallery", keep_images=False, if_version=second)["version"] == first
    assert not client.subject("ann")["templates"][0]["image_kept"]


def test_a_group_in_another_case_joins_the_one_in_use(rest, rpc):
    rest.enroll("ann", face(1), groups=["quorum", "QUORUM"])
    rpc.enroll("bob", face(5), groups=["Quorum"])
    door = rest.holder("match", groups=["QUORUM", "Attic"], galleries=[rest.gallery])
    rpc.update("ann", groups=["Quorum", "ATTIC"])
    rest.call("ImportSubject", subject_id="cy", images=[face(39)], groups=["attic", "quoruM"])
    assert rest.call("ListGroups")["groups"] == [
        {"name": "Attic", "subjects": 2},
        {"name": "quorum", "subjects": 3},
    ]
    assert door.call("GetOwnKey")["groups"] == ["quorum", "Attic"]


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(outcome, calls))


def test_of_two_changes_to_one_version_at_once_only_one_is_saved(rest):
    rest.enroll("ann", face(1))
    for turn in range(3):
        save = partial(rest.update, "ann", if_version=rest.subject("ann")["version"])
        results = at_once(*(partial(save, metadata={desk: turn}) for desk in "ab"))
        assert set(results) == {None, "stale"}
        assert rest.subject("ann")["metadata"] == {"ab"[results.index(None)]: turn}


def test_calls_that_bring_a_new_group_at_once_agree_on_its_case(rest):
    for name, person in (("ann", 1), ("bob", 5), ("cy", 39)):
        rest.enroll(name, face(person))
    assert not any(
        at_once(
            partial(rest.enroll, "di", face(9), groups=["Night"]),
            partial(rest.update, "ann", groups=["NIGHT"]),
            partial(
                rest.call,
                "ImportSubjects",
                subjects=[
                    {"subject_id": "bob", "groups": ["night"]},
                    {"subject_id": "cy", "groups": ["nighT"]},
                ],
            ),
        )
    )
    assert [each["subjects"] for each in rest.call("ListGroups")["groups"]] == [4]


def test_two_spellings_that_are_both_in_use_stay_apart(site):
    admin = site()
    admin.enroll("ann", face(1), groups=["board"])
    admin.enroll("bob", face(5))
    with admin.service.store.writing(admin.gallery) as gallery:
        gallery.change_profile(gallery.subject("bob"), {"groups": ["Board"]})
    admin.update("bob", groups=["Board", "lab"])
    admin.update("ann", groups=["board", "lab"])
    assert [admin.subject(name)["groups"][0] for name in ("ann", "bob")] == ["board", "Board"]


def test_a_year_of_two_digits_is_refused_everywhere(rest, rpc):
    rest.enroll("ann", face(1))
    for client in (rest, rpc):
        for name in ("valid_from", "valid_until", "erase_on"):
            assert "four digits" in refused(client.update, "ann", **{name: "0028-06-30"}).detail
            assert "four digits" in refused(client.enroll, "ann", face(1), **{name: "0028-06-30"}).detail
    assert "four digits" in refused(rest.holder, "match", expires_at="0028-06-30T00:00:00Z").detail
    assert rest.subject("ann")["status"] == "active"
