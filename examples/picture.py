"""An answer's `explanation`, drawn over the two images."""

from typing import Any

from PIL import Image, ImageDraw

HEIGHT = 448
DROPPED = (120, 120, 120, 200)


def _colour(similarity: float) -> tuple[int, int, int, int]:
    """Red at 0, through yellow, to green at 0.6."""
    share = min(max(similarity / 0.6, 0), 1)
    return int(255 * min(2 - 2 * share, 1)), int(220 * min(2 * share, 1)), 40, 255


def draw_explanation(
    probe: Image.Image, reference: Image.Image, explanation: dict[str, Any], scale: str = "medium"
) -> Image.Image:
    """One scale's nodes. Kept pairs are joined and coloured by similarity; dropped ones are grey."""
    images = {"probe": probe, "reference": reference}
    zooms = {side: HEIGHT / image.height for side, image in images.items()}
    lefts = {"probe": 0, "reference": round(probe.width * zooms["probe"]) + 16}
    width = lefts["reference"] + round(reference.width * zooms["reference"])
    picture = Image.new("RGB", (width, HEIGHT), "white")
    for side, image in images.items():
        picture.paste(image.resize((round(image.width * zooms[side]), HEIGHT)), (lefts[side], 0))
    draw = ImageDraw.Draw(picture, "RGBA")
    for pair in explanation["node_pairs"]:
        if pair["scale"] != scale:
            continue
        colour = _colour(pair["similarity"]) if pair["kept"] else DROPPED
        ends = []
        for side, zoom in zooms.items():
            node = pair[side]
            ends.append((lefts[side] + (node["x"] + 0.5) * zoom, (node["y"] + 0.5) * zoom))
            draw.circle(ends[-1], node["radius"] * zoom * 0.6, outline=colour, width=2)
        if pair["kept"]:
            draw.line(ends, fill=(*colour[:3], 110))
    return picture
