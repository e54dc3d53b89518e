import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

from examples.orl import encoded, orl
from tests.service.clients import Refused, refused
from tests.support import face, side_by_side


def ids(answer):
    return [template["template_id"] for template in answer["templates"]]


def test_an_image_that_the_subject_has_returns_its_template(client):
    first = client.enroll("ann", face(1))
    second = client.enroll("ann", face(1, 3), face(1), face(1, 3))
    assert ids(second)[1:] == [ids(first)[0], ids(second)[0]]
    assert len(ids(client.subject("ann"))) == 2


def test_one_bad_image_stores_none_and_is_named(client):
    client.enroll("ann", face(1))
    before = client.subjects()
    for subject, images, code in [
        ("bob", (face(9), b"junk"), "bad_image"),
        ("bob", (face(9), face(3)), "subject_mismatch"),
        ("bob", (face(9), face(1, 3)), "duplicate"),
        ("ann", (face(1, 3), face(3)), "subject_mismatch"),
    ]:
        error = refused(client.enroll, subject, *images, mode="replace", metadata={"new": True})
        assert (error.code, error.detail[:8]) == (code, "image 2:")
    assert client.subjects() == before
    assert not client.identify(face(9))["match"]


def test_a_refused_first_enrolment_makes_no_gallery(client):
    refused(client.enroll, "bob", face(9), face(3))
    assert refused(client.subjects).code == "not_found"


def test_create_refuses_a_subject_that_exists_and_replace_swaps_the_templates(client):
    client.enroll("ann", face(1), mode="create")
    assert refused(client.enroll, "ann", face(1, 3), mode="create").code == "exists"
    assert client.identify(face(1))["match"]
    assert ids(client.enroll("ann", face(9), mode="replace")) == ids(client.subject("ann"))
    assert [client.identify(face(person))["match"] for person in (1, 9)] == [False, True]


def test_metadata_is_replaced_when_given_and_else_kept(client):
    metadata = {"badge": 7, "doors": ["A", {"floor": 2.5}], "name": "<b>Zoë</b>", "left": None}
    client.enroll("ann", face(1), metadata=metadata)
    client.enroll("ann", face(1, 3))
    assert client.subject("ann")["metadata"] == metadata
    client.enroll("ann", face(1), metadata={})
    assert client.subject("ann")["metadata"] == {}


@pytest.mark.parametrize(
    ("subject", "image", "code"),
    [
        ("bob", face(1, 3), "duplicate"),
        ("ann", face(9), "subject_mismatch"),
        ("bob", encoded(side_by_side(orl(2, 1).resize((25, 30)), gap=8)), "low_quality"),
    ],
    ids=["duplicate", "subject_mismatch", "low_quality"],
)
@pytest.mark.parametrize("waiver", ["allow", "force"])
def test_a_check_refuses_until_it_is_waived(client, subject, image, code, waiver):
    client.enroll("ann", face(1))
    others = [each for each in ("duplicate", "subject_mismatch", "low_quality") if each != code]
    assert refused(client.enroll, subject, image, allow=others).code == code
    assert ids(client.enroll(subject, image, **{waiver: [code] if waiver == "allow" else True}))


def test_two_faces_are_refused_even_with_force_until_one_is_chosen(client):
    pair = encoded(side_by_side(orl(1, 1), orl(9, 1).resize((105, 128))))
    assert refused(client.enroll, "bob", pair, force=True).code == "several_faces"
    client.enroll("bob", pair, face="largest")
    assert client.verify(face(9, 2), "bob")["match"]


def test_of_enrolments_of_one_face_at_once_only_one_passes(client):
    def enrol(number):
        try:
            return client.enroll(f"p{number}", face(1)) and "enrolled"
        except Refused as error:
            return error.code

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(enrol, range(6))) == ["duplicate"] * 5 + ["enrolled"]


@pytest.mark.parametrize(
    "subject", ["Отдел 7/Zoë", "007", "a%2Fb?c#d+e", "/x//y/", "'; DROP TABLE subjects;--"]
)
def test_a_subject_id_is_any_text_and_compared_after_nfc(client, subject):
    client.enroll(unicodedata.normalize("NFD", subject), face(1))
    assert client.subject(subject)["subject_id"] == client.identify(face(1))["subject_id"] == subject
    client.delete(unicodedata.normalize("NFD", subject))
    assert refused(client.subject, subject).code == "not_found"


def test_pages_list_everybody_once_though_some_leave_meanwhile(client):
    for person in range(1, 6):
        client.enroll(f"p{person}", face(person))
    first = client.subjects(limit=2)
    client.delete("p2")
    second = client.subjects(limit=3, cursor=first["next_cursor"])
    assert [each["subject_id"] for each in first["subjects"] + second["subjects"]] == [
        "p1",
        "p2",
        "p3",
        "p4",
        "p5",
    ]
    assert second.get("next_cursor") is None


def test_one_template_is_read_and_deleted_only_in_its_own_gallery(client):
    first, second = client.enroll("ann", face(1), face(9), force=True)["templates"]
    elsewhere = client.gallery + "-b"
    client.enroll("ann", face(1), gallery=elsewhere)
    for fields in ({"gallery": elsewhere, "template_id": first["template_id"]}, {"template_id": "f" * 16}):
        assert refused(client.call, "DeleteTemplate", **fields).code == "not_found"
    assert client.call("GetTemplate", template_id=first["template_id"]) == first
    client.call("DeleteTemplate", template_id=first["template_id"])
    assert client.subject("ann")["templates"] == [second]
    assert not client.identify(face(1))["match"]
