"""The Privacy page, and the report that it hands to a person."""

import json

from playwright.sync_api import expect

from tests.service.server.api.console.screen import MARKUP
from tests.support import face


def test_a_name_in_another_case_erases_the_stored_person(screen, rest):
    rest.enroll("Tony Bennett", face(5))
    rest.call("ErasePerson", subject_id="tony bennett")
    screen.open("privacy")
    screen.field("Name or id").fill("tony  bennett")
    screen.press("Look up")
    expect(screen.rows("Galleries")).to_contain_text(rest.gallery)
    screen.press("Erase everywhere")
    screen.confirm("Erase")
    expect(screen.text("This person was erased")).to_be_visible()
    assert rest.names() == []

    rest.enroll("Tony Bennett", face(5))
    screen.press("Look up")
    expect(screen.text("it is enrolled and can still match")).to_be_visible()


def test_a_request_shows_names_that_an_erasure_would_miss(screen, rest):
    rest.enroll("Zoë #1/b ", face(5))
    screen.open("privacy", name="zoe #1/b")
    screen.rows("Similar names").get_by_role("link").click()
    expect(screen.rows("Galleries")).to_contain_text(rest.gallery)
    screen.press("Erase everywhere")
    screen.confirm("Erase")
    expect(screen.text("This person was erased")).to_be_visible()
    assert rest.names() == []


def test_the_scope_privacy_alone_erases_and_never_claims_an_erasure_that_missed(screen, rest):
    rest.enroll("Asks", face(5))
    screen.sign_in(rest.holder("privacy").key)
    for name, result, left in (
        ("asks", "another spelling still matches", ["Asks"]),
        ("Asks", "This person was erased", []),
    ):
        screen.field("Name or id").fill(name)
        screen.press("Look up")
        screen.press("Erase everywhere")
        screen.confirm("Erase")
        expect(screen.text(result)).to_be_visible()
        assert rest.names() == left


def test_the_report_is_a_document_with_the_person_s_own_pictures(screen, rest, tmp_path):
    name, note = f"</title>{MARKUP}", "</dd><script>document.title = 'run'</script>"
    rest.call("CreateGallery", keep_images=True, snapshot_hours=1)
    rest.enroll(name, face(1), metadata={"<b>kind</b>": note}, groups=["<i>lab"])
    rest.identify(face(1, 3), camera="<u>gate")
    rest.identify(face(1, 4), fpir=1e-12)
    rest.verify(face(35), name)
    screen.open("privacy", key=rest.holder("privacy").key, name=name)

    def downloaded(label, file):
        with screen.page.expect_download() as download:
            screen.press(label)
        download.value.save_as(tmp_path / file)
        return tmp_path / file

    assert (
        json.loads(downloaded("Download as JSON", "data").read_text())["subjects"][0]["gallery"]
        == rest.gallery
    )
    file = downloaded("Download report", "report.html")
    with screen.page.context.new_page() as page:
        page.goto(file.as_uri())
        expect(page).to_have_title(f"Report on {name}")
        for words in (
            note,
            "<b>kind</b>",
            "<i>lab",
            f"{name} was recognised at <u>gate.",
            "Unconfirmed refusals",
        ):
            expect(page.locator("main")).to_contain_text(words)
        assert page.locator("script, b, i, u, a").count() == 0
        assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 50)") == [True, True]
