from PIL import ImageOps
from playwright.sync_api import expect

from examples.orl import encoded
from tests.service.servers import eventually
from tests.support import astronaut


def test_a_gallery_is_set_to_learn_and_a_learnt_view_is_shown_and_removed(screen, rest):
    rest.call("CreateGallery", liveness="require")
    rest.enroll("eileen", encoded(astronaut()))
    screen.open("galleries")
    screen.press(f"Settings of {rest.gallery}")
    screen.field("Learn from the doors").check()
    screen.confirm("Save")
    expect(screen.text("Learns from the doors")).to_be_visible()
    rest.identify(encoded(ImageOps.mirror(astronaut())))
    eventually(lambda: len(rest.subject("eileen")["templates"]) == 2)

    screen.press("Sign out")
    screen.open("person", gallery=rest.gallery, name="eileen")
    expect(screen.page.locator(".photos li")).to_have_count(1)
    screen.press("Remove view 1")
    screen.confirm("Remove")
    expect(screen.text("Learnt from the doors")).to_have_count(0)
    assert [each["learnt"] for each in rest.subject("eileen")["templates"]] == [False]

    screen.go("Galleries")
    screen.press(f"Settings of {rest.gallery}")
    screen.field("Learn from the doors").uncheck()
    screen.confirm("Save")
    screen.confirm("Stop learning")
    expect(screen.text("Learns from the doors")).to_have_count(0)
    assert not rest.call("GetGallery")["learn"]
