"""The Enrol page."""

from PIL import ImageFilter
from playwright.sync_api import expect

from examples.orl import encoded, orl
from tests.service.clients import Rest
from tests.support import astronaut, eye, face, side_by_side


def enrolled(screen, name):
    expect(screen.text(f"Enrolled {name}, with")).to_be_visible()
    expect(screen.field("Name or id")).to_be_focused()


def test_a_first_visit_leads_to_enrolment_and_asks_about_keeping_photos(screen, service):
    screen.sign_in()
    expect(screen.title).to_have_text("Enrol the first person")
    screen.enrol("five", face(5))
    expect(screen.alert).to_have_text("Keeping the photos: Choose one.")
    screen.field("Keep them, encrypted").check()
    screen.press("Enrol")
    enrolled(screen, "five")
    assert Rest(service, "default").subject("five")["templates"][0]["image_kept"]
    expect(screen.title).to_have_text("Enrol")


def test_photos_that_come_one_after_another_are_all_enrolled(screen, rest):
    rest.call("CreateGallery")
    screen.open("enrol")
    screen.choose(face(5))
    screen.choose(encoded(astronaut().rotate(5)))
    screen.press("Use the camera")
    screen.press("Take the photo")
    expect(screen.text("All 3 photos will be enrolled.")).to_be_visible()
    screen.press("Photo 1")
    screen.press("Remove photo")
    screen.choose(encoded(astronaut().rotate(-5)))
    screen.press("Use the camera")
    screen.field("Name or id").fill("astronaut")
    with screen.page.expect_response("**/enroll") as reply:
        screen.press("Enrol")  # This takes one more. The camera's picture may be the same file again.
    enrolled(screen, "astronaut")
    assert len(reply.value.json()["templates"]) == 4
    assert len(rest.subject("astronaut")["templates"]) >= 3
    assert not rest.verify(face(5, 2), "astronaut")["match"]


def test_an_open_camera_is_never_passed_over_for_an_earlier_photo(screen, rest):
    rest.call("CreateGallery")
    screen.open("enrol")
    screen.choose(face(5))
    screen.field("Name or id").fill("astronaut")
    screen.press("Use the camera")
    screen.press("Enrol")
    expect(screen.dialog).to_contain_text("Photo 2: It does not look like this person's other photos.")
    assert rest.names() == []


def test_nothing_of_one_enrolment_reaches_the_next(screen, rest):
    rest.enroll("five", face(5))
    screen.open("enrol")
    screen.text("Groups, dates and notes").click()
    screen.field("Last valid day").fill("2099-12-31")
    screen.field("New group").fill("Day visitors")
    screen.press("Add a note")
    screen.field("Kind of note").fill("Host")
    screen.field("Note").fill("five")
    screen.enrol("visitor", face(5, 2))
    expect(screen.dialog).to_contain_text("It matches five, who is already enrolled.")
    screen.confirm("Cancel")
    screen.text("Groups, dates and notes").click()
    expect(screen.text("Filled in")).to_be_visible()
    screen.press("Enrol")
    screen.confirm("Enrol anyway")
    enrolled(screen, "visitor")
    screen.enrol("next", face(5, 3))
    screen.confirm("Cancel")  # The check is back.
    expect(screen.alert).to_contain_text("Photo: It matches")
    screen.text("Groups, dates and notes").click()
    screen.field("First valid day").fill("2099-02-02")
    screen.field("Last valid day").fill("2099-01-01")
    screen.press("Enrol")
    expect(screen.alert).to_have_text("The first valid day must not be after the last valid day.")
    screen.press("Clear the form")
    expect(screen.field("Name or id")).to_be_empty()
    screen.enrol("next", face(39))
    enrolled(screen, "next")
    stored = [
        [rest.subject(name)[each] for each in ("valid_until", "groups", "metadata")]
        for name in ("visitor", "next")
    ]
    assert stored == [["2099-12-31", ["Day visitors"], {"Host": "five"}], [None, [], {}]]


def test_spaces_around_a_name_do_not_make_another_person(screen, rest):
    rest.enroll(" Stored  earlier ", face(39))
    screen.open("enrol")
    screen.enrol("roger\N{NO-BREAK SPACE} b ", face(5))
    enrolled(screen, "roger b")
    assert "roger b" in rest.names()
    screen.go("Match")
    screen.field("Is this a given person?").check()
    screen.field("Name or id").fill("roger b")
    screen.match(face(5, 2), "Match: roger b")
    screen.field("Name or id").fill("stored earlier")
    screen.match(face(39), "Match: Stored earlier")


def test_a_name_that_is_taken_is_not_merged_without_a_question(screen, rest):
    rest.call("CreateGallery", keep_images=True)
    rest.enroll("five", face(5), metadata={"badge": 7})
    screen.open("enrol")
    screen.enrol("Five", face(39))
    expect(screen.dialog).to_contain_text("five is already enrolled")
    for name in ("New photo", "Photo of five"):
        expect(screen.dialog.get_by_role("img", name=name)).to_be_visible()
    screen.confirm("Add the photos")
    expect(screen.dialog).to_contain_text("Whoever is in this photo will pass as five.")
    screen.confirm("Cancel")
    screen.press("Remove photo")
    screen.enrol("Five", face(5, 2))
    screen.confirm("Add the photos")
    expect(screen.text("five has 1 new photo. Their status, groups")).to_be_visible()
    assert (len(rest.subject("five")["templates"]), rest.subject("five")["metadata"]) == (2, {"badge": 7})


def test_adding_a_photo_does_not_bring_an_erased_person_back(screen, rest):
    rest.call("CreateGallery")
    screen.open("enrol", gallery=rest.gallery, to="five")
    screen.choose(face(5))
    screen.press("Enrol")
    expect(screen.alert).to_contain_text("five is no longer in the gallery")
    assert rest.names() == []


def test_the_user_chooses_which_of_two_faces_is_enrolled(screen, rest):
    rest.call("CreateGallery")
    screen.open("enrol")
    screen.enrol("five", encoded(side_by_side(orl(39, 1).resize((110, 134)), orl(5, 1))))
    expect(screen.alert).to_have_text("Photo: It shows several faces. Click the one to enrol.")
    screen.press("Face 2")
    screen.press("Enrol")
    enrolled(screen, "five")
    assert rest.verify(face(5, 2), "five")["match"]


def test_the_clicked_face_stays_chosen_when_the_gallery_changes(screen, service):
    screen.open("enrol")
    screen.choose(encoded(side_by_side(orl(39, 1).resize((184, 224)), orl(5, 1))))
    screen.press("Face 2")
    screen.field("Name or id").fill("five")
    screen.field("Do not keep them").check()
    screen.field("Gallery").fill("office")
    screen.press("Enrol")
    enrolled(screen, "five")
    office = Rest(service, "office")
    assert [office.verify(face(person, 2), "five")["match"] for person in (5, 39)] == [True, False]


def test_only_a_check_that_can_be_skipped_is_offered_and_an_eye_is_named(screen, rest):
    rest.call("CreateGallery")
    screen.open("enrol")
    screen.enrol("five", encoded(astronaut().resize((100, 100))))
    expect(screen.alert).to_contain_text("Move closer.")
    screen.press("Remove photo")
    screen.enrol("five", eye(0))
    expect(screen.alert).to_contain_text("Photo: It shows an eye, and not a face.")
    expect(screen.page.get_by_role("main")).not_to_contain_text("drawing")
    screen.field("The photo shows").select_option("iris")
    screen.press("Enrol")
    enrolled(screen, "five")


def test_an_erasure_date_is_checked_and_confirmed_at_enrolment(screen, rest):
    rest.call("CreateGallery")
    screen.open("enrol")
    screen.text("Groups, dates and notes").click()
    screen.field("Erasure date").press_sequentially("060628")
    screen.enrol("five", face(5))
    expect(screen.alert).to_contain_text("Erasure date: The year 28 is too early.")
    screen.field("Erasure date").fill("2008-06-06")
    screen.press("Enrol")
    expect(screen.dialog).to_contain_text("they are erased at once")
    screen.confirm("Cancel")
    assert rest.call("ListAudit", action="enroll")["entries"] == []


def test_an_enrolment_asks_nothing_once_its_page_is_left(screen, rest):
    def refusal_after(leave):
        with screen.holding("**/enroll") as release:
            screen.enrol("twin", face(5, 2))
        leave()
        release()

    rest.enroll("five", face(5))
    screen.open("enrol")
    refusal_after(lambda: screen.go("Keys"))
    expect(screen.toast).to_contain_text("The photos of twin were not enrolled. It matches five")
    screen.go("Enrol")
    refusal_after(lambda: screen.press("Sign out"))
    screen.sign_in()
    expect(screen.dialog).to_have_count(0)
    expect(screen.toast).to_be_empty()


def test_a_poor_photo_gets_advice_before_it_is_enrolled(screen, rest):
    rest.call("CreateGallery")
    screen.open("enrol")
    screen.choose(encoded(astronaut().filter(ImageFilter.GaussianBlur(3))))
    expect(screen.text("The face is blurred. Hold still")).to_be_visible()


def test_an_error_names_the_control(screen):
    screen.open("enrol")
    screen.field("Do not keep them").check()
    for name, gallery, words in [
        ("  ", "office", "Name or id: Fill this in."),
        ("five", "my office", "Gallery: Use up to 64 letters"),
        ("a/../b", "office", "Name or id: It must not have . or .."),
    ]:
        screen.field("Gallery").fill(gallery)
        screen.enrol(name, face(5))
        expect(screen.alert).to_contain_text(words)
        expect(screen.field(words.partition(":")[0])).to_be_focused()
