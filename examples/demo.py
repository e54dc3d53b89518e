"""Enrol twenty people, identify one behind a mask, refuse a stranger and a picture, and watch a video."""

import subprocess
import sys
import tempfile
from pathlib import Path

import skimage.data
from PIL import Image

from examples.local_service import MSDGR, environment, local_service
from examples.orl import encoded, masked, orl
from examples.video import empty, printed, scene, walk, write_video
from msdgr.picture import draw_explanation
from msdgr_client import Client, Identification

STAFF, VISITOR, COLLEAGUE, STRANGER = range(1, 21), 5, 9, 39


def identify(client: Client, label: str, *frames: Image.Image) -> Identification:
    """Search for the person in one or more frames, and print the decision."""
    answer = client.identify([encoded(frame) for frame in frames])
    best = answer.candidates[0]
    pairs = best.explanation.node_pairs
    kept = sum(pair.kept for pair in pairs)
    print(
        f"{label:<30}{answer.subject_id or 'no match':<11} score {best.score:5.1f}, "
        f"threshold {answer.threshold:.1f}, {kept} of {len(pairs)} nodes kept"
    )
    return answer


def show_picture(client: Client, url: str) -> list[str]:
    """Show a printed portrait of an enrolled person to two doors. Print and return their reasons."""
    portrait = Image.fromarray(skimage.data.astronaut())  # NASA's public-domain photo of Eileen Collins
    client.enroll("astronaut", encoded(portrait))
    frame, reasons = encoded(scene((printed(portrait.crop((150, 30, 300, 220))), 0.5, 0.5)), "JPEG"), []
    print("\nA drawn frame in which a print of an enrolled person is held up at a door:")
    for label, key in (
        ("with a new door's key", client.create_key("side door", ["match"])),
        ("with liveness turned off", client.create_key("unsafe door", ["match"], liveness="off")),
    ):
        with Client(url, key.key, timeout=60) as door:
            answer = door.identify(frame)
        print(f"  {label:<28}{answer.reason}. {answer.liveness_detail or ''}".rstrip())
        reasons.append(answer.reason)
    return reasons


def watch(client: Client, url: str, path: Path) -> list[str]:
    """Play a video of three visits through `msdgr watch`, with a door's key, and return its lines."""
    visits = [walk(orl(VISITOR, 2), orl(VISITOR, 3)), walk(orl(STRANGER, 1)), walk(orl(COLLEAGUE, 2))]
    write_video(path, [frame for visit in visits for frame in (*visit, *empty(2))])
    key = client.create_key("front door", ["match"], liveness="off").key
    door = environment(MSDGR_URL=url, MSDGR_API_KEY=key)
    command = [MSDGR, "watch", path, "--camera", "front-door"]
    return subprocess.check_output(command, env=door, text=True).splitlines()


def main(out: Path) -> None:
    name, frames = f"person-{VISITOR}", [masked(orl(VISITOR, photo)) for photo in (2, 3, 4)]
    out.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        local_service(Path(folder)) as service,
        Client(str(service.rest.base_url), service.key, timeout=60) as client,
    ):
        for person in STAFF:
            client.enroll(f"person-{person}", encoded(orl(person, 1)))
        pack_id = client.get_gallery("default").modalities["face"].pack_id
        print(f"Enrolled {len(STAFF)} people with the pack {pack_id}, one photo each.\n")
        answers = [
            identify(client, f"{name}, no mask", orl(VISITOR, 2)),
            identify(client, f"{name}, masked", frames[0]),
            identify(client, f"{name}, masked, {len(frames)} frames", *frames),
            identify(client, "a stranger", orl(STRANGER, 1)),
        ]
        pictures = show_picture(client, str(service.rest.base_url))
        visits = watch(client, str(service.rest.base_url), video := out / "door.mp4")
    explanation = answers[1].candidates[0].explanation
    print("\nWhat each region of the masked face added to the raw score:")
    for region in explanation.regions:
        print(f"  {region.name:<16}{region.contribution:+.3f}{'' if region.visible else '  hidden'}")
    path = out / "matched-nodes.png"
    draw_explanation(frames[0], orl(VISITOR, 1), explanation.model_dump()).save(path)
    print(f"\nThe parts that matched are drawn in {path}.")
    print(
        "\nThis video is drawn from photos, so its door has liveness turned off. Leave it on at a real door."
    )
    print(f"msdgr watch {video} gave one result for each visit:", *visits, sep="\n  ")
    outcomes = [answer.subject_id for answer in answers] + [line.split()[-1] for line in visits]
    expected = [name, name, name, None, name, "no_match", f"person-{COLLEAGUE}"]
    if outcomes != expected or pictures != ["not_live", "matched"]:
        sys.exit("One of those decisions is wrong.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo-output"))
