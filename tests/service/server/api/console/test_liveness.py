"""What the console says about liveness."""

from playwright.sync_api import expect

from examples.orl import encoded
from msdgr_service.domain.camera_thresholds import CameraScores
from msdgr_service.store.galleries.camera_scores import Setting
from tests.service.server.api.console.screen import MARKUP
from tests.support import astronaut, face


def test_a_refusal_gives_its_true_cause(screen, rest):
    rest.enroll("ann", tight := encoded(astronaut().crop((170, 65, 280, 185))))
    rest.holder("match", liveness=None).identify(tight)
    screen.open("keys")
    for page in ("Live", "Audit"):
        screen.go(page)
        expect(screen.page.locator("main")).to_contain_text("oo little shows around the face")
        expect(screen.page.locator("main")).not_to_contain_text("photo or a screen")


def test_an_admin_sees_a_camera_s_threshold_accepts_the_suggestion_and_resets_it(screen, rest, new_services):
    """The scores are written into the database, so that the test does not depend on the model."""
    rest.enroll("five", face(5))
    rest.identify(encoded(astronaut()), camera=MARKUP)
    replica = new_services(data_dir=rest.service.log.with_name("data"))
    with replica.store.transaction() as transaction:
        scores = CameraScores(recent=(0.2,) * 15 + (0.9,) * 5)
        transaction.gallery(rest.gallery).cameras.save(Setting.of(MARKUP, "day", replica.liveness), scores)

    screen.open("live", rest.holder("audit").key)
    row = screen.page.get_by_role("listitem").filter(has_text="Liveness threshold").filter(has_text=MARKUP)
    expect(row).to_contain_text("by day: 0.5 (the model's). It refuses 75% of the last 20 visits.")
    expect(row.get_by_role("button")).to_have_count(0)
    screen.press("Sign out")
    screen.open("live")
    screen.press(f"Lower it by day {MARKUP}")
    expect(screen.dialog).to_contain_text("The suggested threshold is 0.163.")
    screen.confirm("Lower it")
    expect(row).to_contain_text("by day: 0.163 (accepted). It refuses 0%")
    screen.press(f"Reset {MARKUP}")
    screen.confirm("Reset")
    expect(row).to_contain_text("by day: 0.5 (the model's).")
    screen.go("Audit")
    expect(screen.text(f"changed the day liveness threshold of {MARKUP} from 0.5 to 0.163")).to_be_visible()
    expect(screen.text(f"reset the liveness thresholds of {MARKUP}")).to_be_visible()
    rest.call("ForgetCamera", camera=MARKUP)
