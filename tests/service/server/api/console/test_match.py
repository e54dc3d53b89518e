"""The Match page."""

import base64

import numpy as np
from playwright.sync_api import expect

from examples.orl import encoded, orl
from tests.service.server.api.console.screen import MARKUP, PHONE
from tests.support import astronaut, eye, face, side_by_side

DROP = """(zone, text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(atob(text), (each) => each.charCodeAt(0))], "photo"));
    zone.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""
COLOURS = """(canvas, points) =>
    points.map(([x, y]) => [...canvas.getContext("2d").getImageData(x, y, 1, 1).data].slice(0, 3))"""


def region(screen, name):
    return screen.rows("Regions").filter(has_text=name)


def test_a_stranger_with_a_covered_mouth_looks_unlike(screen, rest):
    rest.enroll("five", face(5))
    screen.open("match", mode="verify", name="five")
    screen.match(face(39), "No match")
    screen.press("Cover the mouth")
    expect(region(screen, "Mouth")).to_contain_text("Hidden")
    expect(screen.verdict).to_have_text("No match")
    expect(screen.page.locator("svg .alike, .pair line")).to_have_count(0)
    assert screen.page.locator("svg .unlike").count() > screen.page.locator("svg .unsure").count()


def test_the_drawn_points_are_the_answer_s_at_every_scale(screen, rest):
    rest.call("CreateGallery", keep_images=True)
    rest.enroll("five", face(5))
    answer = rest.verify(face(5, 2), "five")
    regions, pairs = answer["explanation"]["regions"], answer["explanation"]["node_pairs"]
    alike = {each["name"] for each in regions if each["evidence"] >= answer["threshold"]}
    screen.open("match", mode="verify", name="five")
    screen.match(face(5, 2), "Match: five")
    dots = screen.page.locator("svg .alike")
    expect(dots).to_have_count(2 * sum(pair["kept"] and pair["region"] in alike for pair in pairs))
    expect(screen.page.locator(".captions")).to_have_text("This photofive")
    screen.text("The numbers").click()
    raw = answer["explanation"]["base"] + sum(each["contribution"] for each in regions)
    expect(screen.text(f"The score before calibration is {raw:.3f}.")).to_be_visible()
    for scale in ("Small", "Medium", "Large"):
        screen.field(f"{scale} points").uncheck()
    expect(dots).to_have_count(0)


def test_an_open_camera_is_used_instead_of_the_earlier_photo(screen, rest):
    rest.enroll("five", face(5))
    rest.enroll(MARKUP, encoded(astronaut()))
    screen.open("match")
    screen.match(face(5, 2), "Match: five")
    screen.press("Use the camera")
    expect(screen.verdict).to_have_count(0)
    expect(screen.page.locator(".framed:has(video) .mark")).to_have_count(1)
    screen.press("Match")
    expect(screen.verdict).to_have_text(f"Match: {MARKUP}")


def test_the_camera_stops_at_sign_out_after_a_double_click(screen, rest):
    screen.open("match")
    screen.page.evaluate("streams.length = 0")
    screen.button("Use the camera").dblclick()
    expect(screen.button("Take the photo")).to_be_visible()
    screen.press("Sign out")
    assert screen.page.evaluate("streams.map(stream => stream.active)") == [False]


def test_brushing_without_a_server_gives_an_error_and_no_verdict(screen, rest):
    rest.enroll("five", face(5))
    screen.open("match")
    screen.match(face(5, 2), "Match: five")
    screen.page.context.set_offline(True)
    screen.page.get_by_role("application").click()
    expect(screen.alert).to_contain_text("The service cannot be reached")
    expect(screen.verdict).to_have_count(0)
    expect(screen.text("No match")).to_have_count(0)


def test_brushing_does_not_lock_the_real_person_out(screen, rest):
    rest.enroll("five", face(5))
    screen.open("match", rest.holder("match", "scores").key, gallery=rest.gallery, mode="verify", name="five")
    expect(screen.text("Too many tries that fail lock this person out")).to_be_visible()
    screen.match(face(39), "No match")
    expect(screen.text("counts towards locking five out")).to_be_visible()
    screen.page.get_by_role("application").focus()
    for _ in range(10):
        screen.page.keyboard.press("Space")
    expect(screen.verdict).to_have_count(0)
    assert len(rest.call("ListAudit", action="verify")["entries"]) == 1
    assert rest.subject("five")["locked_until"] is None


def test_the_verdict_clears_when_anything_that_it_is_about_changes(screen, rest):
    rest.enroll("five", face(5))
    screen.open("match", mode="verify", name="five")
    screen.match(face(5, 2), "Match: five")
    screen.page.locator(".picker").first.evaluate(DROP, base64.b64encode(face(39)).decode())
    expect(screen.page.locator(".verdict, .explanation, .mark span")).to_have_count(0)
    screen.press("Match")
    expect(screen.verdict).to_have_text("No match")
    screen.field("Name or id").fill("six")
    expect(screen.verdict).to_have_count(0)
    screen.press("Match")
    expect(screen.alert).to_contain_text("The gallery has no such person.")


def test_an_answer_that_comes_late_is_not_shown_under_another_photo(screen, rest):
    rest.enroll("five", face(5))
    screen.open("match")
    screen.choose(face(5, 2))
    with screen.holding("**/identify") as release:
        screen.press("Match")
    expect(screen.text("Matching…")).to_be_visible()
    screen.match(face(39), "No match")  # The press counts although the first answer is still on its way.
    release()
    screen.text("The numbers").click()
    expect(screen.page.locator("form[aria-busy]")).to_have_count(0)
    expect(screen.verdict).to_have_text("No match")
    expect(screen.text("Matching…")).to_have_count(0)


def test_a_photo_that_was_chosen_without_a_server_loses_its_warning(screen, rest):
    rest.enroll("five", face(5))
    screen.open("match")
    screen.page.context.set_offline(True)
    screen.choose(face(5, 2))
    expect(screen.text("cannot be reached")).to_be_visible()
    screen.page.context.set_offline(False)
    screen.press("Match")
    expect(screen.verdict).to_have_text("Match: five")
    expect(screen.text("Good quality")).to_be_visible()
    expect(screen.text("cannot be reached")).to_have_count(0)
    screen.choose(eye(0))
    screen.press("Match")
    expect(screen.alert).to_contain_text("Photo: It shows an eye, and not a face.")


def test_the_cover_follows_a_tilted_face_and_the_picture_stays_still(screen, rest):
    rest.enroll("astronaut", encoded(astronaut()))
    screen.page.set_viewport_size(PHONE)
    screen.open("match")
    screen.match(encoded(astronaut().rotate(40, center=(224, 110))), "Match: astronaut")
    canvas = screen.page.get_by_role("application")
    canvas.evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
    place = canvas.bounding_box()
    with screen.holding("**/identify") as release:
        screen.press("Cover the mouth")
    assert abs(canvas.bounding_box()["y"] - place["y"]) < 1
    release()
    expect(region(screen, "Mouth")).to_contain_text("Hidden")
    assert abs(canvas.bounding_box()["y"] - place["y"]) < 1
    mouth, eyes = (247, 137), [(202, 117), (238, 91)]
    colours = screen.page.get_by_role("img", name="The chosen photo").evaluate(COLOURS, [mouth, *eyes])
    assert [np.allclose(colour, (156, 195, 224), atol=2) for colour in colours] == [True, False, False]


def test_match_keeps_the_paint_and_undo_removes_one_stroke(screen, rest):
    rest.enroll("five", face(5))
    screen.open("match")
    screen.match(face(5, 2), "Match: five")
    screen.press("Cover the mouth")
    expect(region(screen, "Mouth")).to_contain_text("Hidden")
    expect(region(screen, "Upper face")).to_contain_text("Alike")
    with screen.page.expect_response("**/identify") as reply:
        screen.press("Match")
    regions = reply.value.json()["candidates"][0]["explanation"]["regions"]
    assert not next(each for each in regions if each["name"] == "mouth")["visible"]
    canvas = screen.page.get_by_role("application")
    size = canvas.bounding_box()["width"]
    canvas.hover(position={"x": 0.25 * size, "y": 0.4 * size})
    screen.page.mouse.down()
    canvas.hover(position={"x": 0.75 * size, "y": 0.4 * size})
    screen.page.mouse.up()
    expect(region(screen, "Left eye")).not_to_contain_text("Alike")
    screen.press("Undo")
    expect(region(screen, "Left eye")).to_contain_text("Alike")
    expect(region(screen, "Mouth")).to_contain_text("Hidden")
    screen.press("Uncover")
    expect(region(screen, "Mouth")).to_contain_text("Alike")


def test_only_a_recognised_person_is_told_that_they_have_expired(screen, rest):
    rest.enroll("five", face(5), valid_until="2001-01-01")
    screen.open("match")
    screen.match(face(39), "No match")
    expect(screen.page.get_by_role("main")).not_to_contain_text("valid day")
    screen.match(face(5, 2), "Refused: expired")
    expect(screen.text("five is recognised, but is past their last valid day.")).to_be_visible()


def test_each_of_two_faces_gets_a_box_and_a_word(screen, rest):
    rest.enroll("five", face(5))
    two = encoded(side_by_side(orl(39, 1).resize((120, 146)), orl(5, 2)))
    screen.open("match")
    screen.match(two, "1 of 2 faces matches: five")
    expect(screen.text("A door goes by the largest face, which is refused.")).to_be_visible()
    expect(screen.page.locator(".verdict h3")).to_have_text("Match: five")
    expect(screen.page.locator(".mark")).to_have_text(["Face 1: No match", "Face 2: five"])
    screen.press("Face 1: No match")
    expect(screen.page.locator(".verdict h3")).to_have_text("No match")
    expect(screen.button("Face 1: No match")).to_be_focused()
    screen.field("Is this a given person?").check()
    screen.field("Name or id").fill("five")
    screen.press("Match")
    expect(screen.verdict).to_have_text("No match (the largest face)")
    expect(screen.text("The photo shows 2 faces. Only the largest was checked.")).to_be_visible()
    expect(screen.page.locator(".mark")).to_have_count(2)


def test_liveness_is_shown_and_can_be_required(screen, rest):
    rest.enroll("five", face(5))
    screen.open("match")
    screen.match(face(5, 2), "Match: five")  # ORL's photos have too little around the face to be live.
    expect(screen.page.locator(".verdict")).to_contain_text("May not be live")
    screen.field("Refuse a face that is not live").check()
    screen.press("Match")
    expect(screen.verdict).to_have_text("Refused: not live")


def test_two_irises_are_compared_and_a_bad_file_is_named(screen):
    screen.open("match", mode="compare", modality="iris")
    screen.choose(b"not a photo", label="Other photo")
    screen.choose(eye(0, 1))
    screen.press("Match")
    expect(screen.alert).to_contain_text("Other photo: The file is not an image.")
    screen.choose(eye(0), label="Other photo")
    screen.press("Match")
    expect(screen.verdict).to_have_text("Match")
    expect(screen.button("Lower the lid")).to_be_visible()
