"""From a refusal to a fix, as the security desk goes through it."""

import re

import pytest
from playwright.sync_api import expect

from examples.orl import encoded, masked, orl
from tests.service.clients import outcome
from tests.support import eye, face


@pytest.fixture
def ann(rest):
    """Enrols ann, whom a strict door then refuses three times."""
    rest.call("CreateGallery", keep_images=True, snapshot_hours=1)
    rest.enroll("Ann Berg", face(1))
    return [rest.identify(face(1, 4), fpir=1e-12, camera="gate", explain=False) for _ in range(3)]


def security_desk(screen, rest):
    """Return a key with the scopes that the Keys page gives this role."""
    roles = screen.page.evaluate("import('./console/keys/roles.js').then((module) => module.ROLES)")
    return rest.holder(*next(role["scopes"] for role in roles if role["name"] == "Security desk")).key


def test_the_desk_finds_who_is_often_refused_and_adds_the_face(screen, rest, ann):
    rest.enroll("bob", face(3))
    rest.enroll("robert", face(3, 2), force=True)
    rest.enroll("masked", encoded(masked(orl(5, 1))), force=True)
    screen.open("people", key=security_desk(screen, rest))
    screen.page.get_by_role("link", name="Needs attention").click()
    expect(screen.rows("Two ids with one face")).to_have_text([re.compile("robert and bob")])
    expect(screen.rows("Poor photos")).to_have_text([re.compile("masked.* quality")])
    expect(screen.rows("Often refused")).to_have_text([re.compile("Ann Berg3 refusals")])
    screen.rows("Often refused").get_by_role("link").click()

    refusals = screen.rows("Unconfirmed refusals")
    expect(refusals).to_have_count(3)
    refusals.first.get_by_role("button", name="Add to a person").click()
    expect(screen.dialog.get_by_role("img")).to_have_count(2)
    for name, complaint in (("nobody", "Nobody in .* has this name"), ("masked", "It matches Ann Berg")):
        screen.field("Name or id").fill(name)
        screen.confirm("Add the face")
        expect(screen.alert).to_have_text(re.compile(complaint))
    expect(screen.dialog.get_by_role("checkbox")).to_have_count(0)
    screen.field("Name or id").fill("ann berg")
    screen.confirm("Add the face")
    expect(screen.toast).to_have_text("The face was added to Ann Berg.")
    expect(screen.page.locator(".photos li")).to_have_count(2)


def test_a_match_is_reviewed_from_live_and_marked_as_wrong(screen, rest, ann):
    match = rest.identify(face(1, 3), camera="lobby")["decision_id"]
    rest.call("EnrollSnapshot", decision_id=match, subject_id="Ann Berg")
    screen.open("live", key=security_desk(screen, rest))
    screen.rows("Attempts").filter(has_text="lobby").first.get_by_role("button", name="Review").click()
    rows = screen.rows("Audit trail")
    expect(rows.get_by_role("img", name="Snapshot")).to_be_visible()
    rows.get_by_role("button", name="Wrong match").click()
    screen.confirm("Mark as wrong")
    expect(screen.toast).to_have_text("The match is marked as wrong. 1 view was removed.")
    expect(rows.locator("p")).to_have_text(
        "Ann Berg was recognised at lobby. This match was marked as wrong."
    )
    expect(rows.get_by_role("button", name="Wrong match")).to_have_count(0)
    assert len(rest.subject("Ann Berg")["templates"]) == 1

    screen.press("Clear filters")
    expect(rows.locator("p")).to_contain_text([
        "The key door 1 marked a match of Ann Berg as wrong, which removed 1 view of them.",
        "The key environment added the face from an attempt to Ann Berg.",
    ])  # fmt: skip
    screen.field("Person").fill("berg")
    screen.field("Their unconfirmed refusals").check()
    unconfirmed = "Somebody was not recognised at gate. The closest was Ann Berg, which is unconfirmed."
    expect(rows.locator("p")).to_have_text([unconfirmed] * 3)


def test_only_an_administrator_can_skip_a_check_and_only_for_the_chosen_person(screen, rest, ann):
    stranger = rest.identify(face(35))["decision_id"]
    screen.open("audit", decision_id=stranger)
    screen.page.get_by_role("button", name="Add to a person").click()
    waiver = screen.dialog.get_by_role("checkbox", name="although it does not look like")
    for name in ("Ann Berg", "Ann Berg "):
        screen.field("Name or id").fill(name)
        expect(waiver).to_have_count(0)
        screen.confirm("Add the face")
        waiver.check()
    screen.confirm("Add the face")
    expect(screen.toast).to_contain_text("The face was added")
    assert rest.identify(face(35, 2))["subject_id"] == "Ann Berg"


def test_audit_names_the_person_to_whom_a_stranger_s_face_was_not_added(screen, rest, ann):
    assert outcome(rest.enroll, "Ann Berg", face(35)) == "subject_mismatch"
    screen.open("audit", gallery=rest.gallery, action="enroll")
    expect(screen.rows("Audit trail").first).to_contain_text(
        "tried to enrol somebody (Ann Berg), but the photo"
    )


def test_a_refused_eye_is_added_with_a_warning_and_then_matches(screen, rest):
    rest.call("CreateGallery", snapshot_hours=1)
    rest.enroll("ann", eye(0), modality="iris")
    screen.open("audit", decision_id=rest.identify(eye(1), modality="iris")["decision_id"])
    screen.page.get_by_role("button", name="Add to a person").click()
    expect(screen.dialog).to_contain_text("cannot check that this one is theirs")
    screen.field("Name or id").fill("ann")
    screen.confirm("Add the eye")
    expect(screen.toast).to_have_text("The eye was added to ann.")
    assert rest.identify(eye(1), modality="iris")["subject_id"] == "ann"
