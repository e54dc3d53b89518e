"""Make the pictures of the console and of the explanation that the docs show.

    python -m tests.service.server.api.console.screenshots docs/images

The portraits are in the public domain: NASA's of Eileen Collins, from scikit-image, and the US Navy's of
Grace Hopper, from matplotlib. There is one photo of each, so the attempts use altered copies of it.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from matplotlib import cbook
from PIL import Image, ImageDraw, ImageOps
from playwright.sync_api import expect, sync_playwright

from examples.local_service import local_service
from examples.orl import encoded
from msdgr.picture import draw_explanation
from tests.service.clients import Rest
from tests.service.server.api.console.screen import Screen
from tests.support import astronaut, opened, side_by_side

COLLINS, HOPPER = "Eileen Collins", "Grace Hopper"
MASK = [(226, 118), (270, 130), (266, 165), (244, 186), (203, 186), (182, 163), (178, 128)]


def admiral():
    return Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))


def masked_astronaut():
    photo = astronaut()
    ImageDraw.Draw(photo).polygon(MASK, fill="#9cc3e0")
    return photo


def stage_a_morning(office):
    """Enrol the two, and make attempts that end in several ways."""
    office.call("CreateGallery", keep_images=True, snapshot_hours=24)
    office.enroll(COLLINS, encoded(astronaut()), groups=["Staff", "Laboratory"])
    front, laboratory = office.holder("match"), office.holder("match", groups=["Laboratory"])
    office.enroll(HOPPER, encoded(admiral()), groups=["Staff"])
    for door, camera, photo in [
        (front, "Front door", admiral().rotate(4)),
        (front, "Car park", ImageOps.mirror(astronaut())),
        (laboratory, "Laboratory", ImageOps.mirror(admiral())),
        (laboratory, "Laboratory", astronaut().rotate(-5)),
        (front, "Front door", masked_astronaut()),
    ]:
        door.call("SendHeartbeat", camera=camera)
        door.identify(encoded(photo), camera=camera)
    return office.call("CreateKey", name="Administrator", scopes=["admin"])["key"]


def save(page, path):
    opened(page.screenshot()).convert("RGB").save(path, quality=80, subsampling=0, optimize=True)


def main(out):
    with (
        tempfile.TemporaryDirectory() as folder,
        local_service(Path(folder)) as service,
        sync_playwright() as playwright,
    ):
        office = Rest(service, "office")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 700}, locale="en-GB")
        page.goto(str(service.rest.base_url))
        screen = Screen(page, stage_a_morning(office))
        screen.open("live")
        expect(page.get_by_role("img", name="Snapshot")).to_have_count(5)
        save(page, out / "console-live.jpg")

        page.set_viewport_size({"width": 1280, "height": 1560})
        screen.go("Match")
        left = masked_astronaut().crop((139, 15, 311, 245)).resize((324, 432), Image.Resampling.LANCZOS)
        both = side_by_side(left, admiral().resize((369, 432)).crop((25, 0, 349, 432)), gap=0)
        screen.match(encoded(both), f"2 of 2 faces match: {COLLINS} and {HOPPER}")
        expect(screen.rows("Regions").first).to_be_visible()
        save(page, out / "console-match.jpg")

        answer = office.verify(encoded(masked_astronaut()), COLLINS)
        draw_explanation(masked_astronaut(), astronaut(), answer["explanation"]).save(
            out / "explanation.jpg", quality=88, subsampling=0
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
