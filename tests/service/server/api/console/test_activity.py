"""The Live page and the audit trail."""

import hashlib
import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from msdgr_service.server.api.calls import CALLS
from msdgr_service.server.audit.record import COMMAND_ACTIONS
from tests.service.clients import outcome
from tests.service.server.api.console.screen import Screen
from tests.support import face


def test_attempts_appear_as_they_happen_and_are_counted(screen, rest):
    rest.call("CreateGallery", snapshot_hours=1)
    rest.enroll("five", face(5))
    rest.identify(face(5, 2), camera="earlier")
    screen.open("live")
    newest, total = screen.rows("Attempts").first, screen.page.locator(".count dd").first
    expect(newest).to_contain_text("fiveearlier")
    before = int(total.text_content())
    rest.identify(face(39), camera="front door")
    expect(newest).to_contain_text("Unknown personfront door")
    expect(newest).to_contain_text("No match")
    rest.update("five", suspended=True)
    rest.identify(face(5, 2), camera="<b>side</b>")
    expect(newest).to_contain_text("five<b>side</b> · Suspended")
    expect(newest.get_by_role("img", name="Snapshot")).to_be_visible()
    expect(total).to_have_text(str(before + 2))
    rest.call("Verify", image=face(5), reference_image=face(5, 2))
    expect(newest).to_contain_text("Two photos compared")
    expect(newest.locator(".badge")).to_have_text("Comparison")


def test_a_failed_door_and_a_refused_badge_are_shown_as_what_they_are(screen, rest):
    rest.enroll("five", face(5))
    door = rest.holder("match")
    assert "locked" in (outcome(door.verify, face(39), "five", camera="gate") for _ in range(20))
    screen.open("live")
    expect(screen.text("Connected")).to_be_visible()
    match = door.identify(face(5, 2), camera="gate")["decision_id"]
    door.call("ReportDoorFailure", decision_id=match, cause="too_late")
    outcome(door.verify, face(5), "badge 99", camera="gate")
    for _ in ("from the stream", "from the audit trail"):
        rows = screen.rows("Attempts")
        expect(rows.nth(0)).to_contain_text("Unknown persongate · Nobody has the id")
        expect(rows.nth(1)).to_contain_text("fivegate · The door did not open · The answer came too late")
        expect(rows.nth(3)).to_contain_text("Somebody claiming to be fivegate · Locked out")
        screen.page.get_by_role("link", name="Audit", exact=True).click()
        expect(screen.rows("Audit trail").locator("p")).to_contain_text([
            "Somebody was refused at gate: nobody has the id that was given.",
            "five was recognised at gate, but the door did not open: the answer came too late.",
            "Somebody claiming to be five was refused at gate: locked out after too many failed attempts.",
        ])  # fmt: skip
        screen.page.go_back()


def test_an_open_live_page_holds_still_for_a_click_and_stays_true(screen, rest):
    """The page has a clock of its own here, which stands still until the test moves it."""
    rest.enroll("five", face(5))
    rest.identify(face(5, 2), camera="first")
    with screen.page.context.browser.new_context(locale="en-GB", timezone_id="Pacific/Chatham") as context:
        page = context.new_page()
        page.clock.install()
        page.goto(screen.page.url)
        desk = Screen(page, screen.admin_key)
        desk.open("live")
        expect(page.locator(".count dt").first).to_contain_text("Attempts since")
        newest = desk.rows("Attempts").first
        expect(newest).to_contain_text("fivefirst")
        page.clock.pause_at(page.evaluate("Date.now() / 1000 + 20"))
        newest.get_by_role("link").hover()
        rest.identify(face(39), camera="second")

        def pass_time_until(condition, also=lambda: None, seconds=1):
            for _ in range(300):
                also()
                page.clock.run_for(1000 * seconds)
                if condition():
                    return
            pytest.fail("It never happens")

        # The list of cameras shows when the service has had the attempt.
        pass_time_until(desk.text("second").count, lambda: newest.dispatch_event("pointermove"))
        expect(newest).to_contain_text("fivefirst")
        pass_time_until(lambda: "second" in newest.text_content())
        rest.call("DeleteSubject", subject_id="five")
        erased = desk.rows("Attempts").nth(1)
        pass_time_until(lambda: "Erased personfirst" in erased.text_content(), seconds=15)


def test_a_lost_connection_is_shown_and_no_attempt_is_missed(screen, rest):
    rest.enroll("five", face(5))
    screen.page.route("**/events?*", lambda route: route.abort())
    screen.open("live")
    expect(screen.text("Connection lost")).to_be_visible()
    rest.identify(face(5, 2), camera="while away")
    screen.page.unroute_all()
    expect(screen.text("Connected")).to_be_visible()
    expect(screen.rows("Attempts").filter(has_text="while away")).to_have_count(1)


def test_a_silent_camera_raises_an_alarm_and_can_be_forgotten(screen, rest):
    rest.call("CreateGallery")
    for camera in ("yard", "lobby"):
        rest.call("SendHeartbeat", camera=camera)

    def two_minutes_later(route):
        answer = route.fetch().json()
        route.fulfill(
            json={"cameras": [each | {"silent": each["camera"] == "yard"} for each in answer["cameras"]]}
        )

    screen.page.route("**/cameras?*", two_minutes_later)
    screen.open("live")
    expect(screen.text("1 camera has gone silent: yard.")).to_be_visible()
    expect(screen.page.get_by_role("listitem").filter(has_text="lobby")).to_contain_text("Online")
    screen.press("Forget yard")
    screen.confirm("Forget")
    expect(screen.text("gone silent")).to_have_count(0)


def test_no_camera_is_online_while_the_service_cannot_be_reached(screen, rest):
    rest.call("CreateGallery")
    rest.call("SendHeartbeat", camera="porch")
    screen.page.route("**/events?*", lambda route: route.abort())
    screen.open("live")
    porch = screen.page.get_by_role("listitem").filter(has_text="porch")
    expect(porch).to_contain_text("Online")
    screen.page.context.set_offline(True)
    expect(porch).to_contain_text("Unknown")
    expect(screen.text("This page is not up to date. The service cannot be reached.")).to_be_visible()
    screen.page.context.set_offline(False)
    screen.page.unroute_all()
    expect(porch).to_contain_text("Online")
    expect(screen.text("not up to date")).to_have_count(0)


def test_each_entry_is_a_sentence_and_a_suspended_person_is_refused(screen, rest):
    rest.enroll("five", face(5))
    door = rest.holder("match")
    door.identify(face(5, 2), camera="gate")
    door.identify(face(39))
    door.verify(face(39), "five")
    rest.update("five", suspended=True)
    refusal = door.identify(face(5, 2), camera="gate")
    rest.update("five", suspended=False, valid_until=None)
    screen.open("audit", gallery=rest.gallery)
    rows = screen.rows("Audit trail")
    sentences = [
        "The key environment updated five: it reinstated them and cleared the last valid day.",
        "five was refused at gate: suspended.",
        "The key environment suspended five.",
        "Somebody claiming to be five was not recognised through the key door 1.",
        "Somebody was not recognised through the key door 1.",
        "five was recognised at gate.",
        "The key environment enrolled five with 1 new photo.",
    ]
    expect(rows.locator("p")).to_have_text(sentences)
    expect(rows.nth(1).locator(".badge")).to_have_text("Refused: suspended")

    for label, value, wanted in [
        ("Key", door.key_id, [1, 3, 4, 5]),
        ("Action", "identify", [1, 4, 5]),
        ("Camera", "gate", [1, 5]),
        ("Reason", "suspended", [1]),
    ]:
        screen.field(label).select_option(value)
        expect(rows.locator("p")).to_have_text([sentences[at] for at in wanted])
    screen.page.go_back()
    expect(rows).to_have_count(2)
    screen.field("Person").fill(" FIVE")
    minute = """time => {
        const date = new Date(time.dateTime);
        return new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
    }"""
    screen.field("To").fill(rows.first.locator("time").evaluate(minute))
    screen.field("Camera").select_option("")
    expect(rows.locator("p")).to_have_text([sentences[1], sentences[5]])
    expect(screen.page).to_have_url(re.compile("subject_id=five"))
    screen.field("To").fill("2001-01-01T00:00")
    screen.press("Show entries")
    expect(screen.text("No entry fits")).to_be_visible()
    screen.press("Clear filters")
    screen.field("Decision id").fill(refusal["decision_id"])
    screen.press("Show entries")
    expect(rows.locator("p")).to_have_text([sentences[1]])


def test_every_action_that_changes_something_has_words(screen):
    unaudited = {"send_heartbeat", "detect", "check_import"}
    changing = {name for name, call in CALLS.items() if call.method != "GET"} - unaudited
    screen.open("audit")
    offered = screen.field("Action").locator("option").evaluate_all("all => all.map(each => each.value)")
    assert set(offered) >= changing | set(COMMAND_ACTIONS)


def test_a_change_is_told_with_its_groups_dates_photos_and_role(screen, rest):
    rest.call("CreateGallery", learn=False, snapshot_hours=2)
    rest.enroll("five", face(5), groups=["lab", "ward"])
    rest.enroll("five", face(5), groups=["lab", "roof"], valid_until="2999-01-02")
    rest.enroll("five", face(5, 2), mode="replace")
    rest.call("ImportSubject", subject_id="listed", images=[face(9)], groups=["lab"], list_name="staff")
    hashes = [hashlib.sha256(face(9, 2)).hexdigest()]
    rest.call(
        "ImportSubject",
        subject_id="listed",
        images=[face(9, 2)],
        image_hashes=hashes,
        groups=[],
        list_name="staff",
    )
    rest.update("five", groups=["roof"])
    rest.holder("match", groups=["roof"])
    screen.open("audit")
    sentences = [
        "created the key door 1, with the role Door, for the group roof.",
        "updated five: it removed them from the group lab.",
        "imported listed: it removed 1 earlier photo and removed them from the group lab.",
        "enrolled five with 1 new photo: it removed 1 earlier photo.",
        "updated five in an enrolment: it set the last valid day to 2 Jan 2999, added them to the group roof "
        "and removed them from the group ward.",
        "enrolled five with 1 new photo: it added them to the groups lab and ward.",
        "it turned learning off and set snapshots to be kept for 2 hours.",
    ]
    expect(screen.rows("Audit trail").locator("p")).to_contain_text(sentences)

    rest.call("DeleteGallery", erase_subjects=True)
    screen.field("Person").fill("listed")
    screen.press("Show entries")
    expect(screen.rows("Audit trail").first).to_contain_text(
        f"erased listed together with the gallery {rest.gallery}."
    )


def test_the_person_filter_takes_a_part_of_a_name_and_the_last_filter_wins(screen, rest):
    rest.enroll("Åsa Lind", face(5))
    rest.enroll("Per Lindgren", face(9))
    rest.identify(face(9, 2), camera="gate")
    screen.open("audit", gallery=rest.gallery, subject_id="asa")
    sentences = screen.rows("Audit trail").locator("p")
    expect(sentences).to_have_text([re.compile("enrolled Åsa Lind")])
    screen.field("Person").fill("lind")
    screen.press("Show entries")
    screen.press("Per Lindgren")
    expect(sentences).to_have_count(2)

    with screen.holding("**/audit?*action=enroll*") as release:
        screen.field("Action").select_option("enroll")
    screen.field("Action").select_option("identify")
    expect(sentences).to_have_text(["Per Lindgren was recognised at gate."])
    release()
    screen.page.evaluate("new Promise(requestAnimationFrame)")
    expect(sentences).to_have_text(["Per Lindgren was recognised at gate."])


def test_live_tries_again_what_it_could_not_load(screen, rest):
    rest.call("CreateGallery", snapshot_hours=1)
    rest.identify(face(39), camera="at night")
    for address in ("**/audit/counts?*", "**/audit?*action=identify*", "**/snapshot?*"):
        screen.page.route(address, lambda route: route.abort(), times=1)
    screen.open("live")
    newest = screen.rows("Attempts").first
    expect(newest).to_contain_text("at night")
    expect(newest.get_by_role("img", name="Snapshot")).to_be_visible()
    expect(screen.page.locator(".count")).to_have_count(5)
    expect(screen.text("not up to date")).to_have_count(0)


def test_seven_live_tabs_all_follow_the_doors_and_leave_the_console_working(screen, rest):
    rest.call("CreateGallery")
    with ExitStack() as stack:
        tabs = [stack.enter_context(screen.page.context.new_page()) for _ in range(7)]
        for tab in tabs:
            tab.add_init_script(f"sessionStorage.setItem('key', '{screen.admin_key}')")
            tab.goto(f"{rest.service.rest.base_url}#live")
            expect(tab.get_by_text("Connected")).to_be_visible()
        rest.identify(face(39), camera="seen by all")
        screen.open("people")
        for tab in tabs:
            expect(Screen(tab, None).rows("Attempts").first).to_contain_text("seen by all")
            expect(tab.get_by_text("Connected")).to_be_visible()
