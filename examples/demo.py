"""A door's day: enrol twenty people, know one of them bare and masked, and turn a stranger away."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import httpx
from PIL import Image

from examples.local_service import local_service
from examples.orl import encoded, masked, orl
from msdgr.picture import draw_explanation

STAFF, VISITOR, STRANGER = range(1, 21), 5, 39


def identify(rest: httpx.Client, what: str, image: Image.Image) -> dict[str, Any]:
    answer: dict[str, Any] = rest.post("/identify", files={"image": encoded(image)}).raise_for_status().json()
    best = answer["candidates"][0]
    pairs = best["explanation"]["node_pairs"]
    kept = sum(pair["kept"] for pair in pairs)
    print(
        f"{what:<22}{answer['subject_id'] or 'no match':<11} score {best['score']:5.1f}, "
        f"threshold {answer['threshold']:.1f}, {kept} of {len(pairs)} nodes kept"
    )
    return answer


def main(out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, local_service(Path(folder)) as service:
        rest = service.rest
        for person in STAFF:
            image = encoded(orl(person, 1))
            rest.post(
                "/enroll", data={"subject_id": f"person-{person}"}, files={"image": image}
            ).raise_for_status()
        print(f"Enrolled {len(STAFF)} people at {rest.base_url}, one photo each.\n")
        probe = orl(VISITOR, 2)
        bare = identify(rest, f"person-{VISITOR}, bare", probe)
        covered = identify(rest, f"person-{VISITOR}, masked", masked(probe))
        stranger = identify(rest, "a stranger", orl(STRANGER, 1))
    out.mkdir(parents=True, exist_ok=True)
    path = out / "matched-nodes.png"
    draw_explanation(masked(probe), orl(VISITOR, 1), covered["candidates"][0]["explanation"]).save(path)
    print(f"\nThe masked probe's nodes are drawn in {path}.")
    if [answer["subject_id"] for answer in (bare, covered, stranger)] != [f"person-{VISITOR}"] * 2 + [None]:
        sys.exit("One of those decisions is wrong.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo-output"))
