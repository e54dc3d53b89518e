"""Draws an answer's `explanation` over the two images. The console draws it by the same rules."""

from typing import Any

from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

HEIGHT, GAP, LEGEND_HEIGHT = 448, 16, 32
SMOOTHING = 2  # Pillow's shapes have jagged edges, so they are drawn this many times larger and then reduced.
ALIKE, UNSURE, UNLIKE, HIDDEN = (34, 220, 120), (255, 196, 40), (255, 72, 72), (150, 150, 150)
LEGEND = {ALIKE: "alike", UNSURE: "unsure", UNLIKE: "like a stranger", HIDDEN: "hidden"}


def colour_of(region: dict[str, Any], threshold: float) -> Colour:
    """Return green if the region's evidence reaches the threshold, amber if it reaches half, or else red."""
    if not region["visible"]:
        return HIDDEN
    evidence = region["evidence"]
    return ALIKE if evidence >= threshold else UNSURE if evidence >= threshold / 2 else UNLIKE


def _window(image: Image.Image, nodes: list[dict[str, float]]) -> tuple[float, float, float, float]:
    """Return the part of the image around the nodes, so that a small face in a large frame can be seen."""
    xs, ys = ([node[axis] for node in nodes] for axis in "xy")
    margin = 0.45 * max(max(xs) - min(xs), max(ys) - min(ys))
    return (
        max(min(xs) - margin, 0), max(min(ys) - margin, 0),
        min(max(xs) + margin, image.width), min(max(ys) + margin, image.height),
    )  # fmt: skip


def _draw_node(draw: ImageDraw.ImageDraw, centre: tuple[float, float], radius: float, colour: Colour) -> None:
    """Draw a dot if the node is alike, and otherwise a ring, so that the two differ without colour too."""
    draw.circle(centre, radius, colour if colour == ALIKE else None, colour, 2 * SMOOTHING)


def _draw_legend(draw: ImageDraw.ImageDraw) -> None:
    font, left = ImageFont.load_default(14 * SMOOTHING), 14.0 * SMOOTHING
    middle = (HEIGHT + LEGEND_HEIGHT / 2) * SMOOTHING
    for colour, words in LEGEND.items():
        _draw_node(draw, (left, middle), 5 * SMOOTHING, colour)
        draw.text((left + 10 * SMOOTHING, middle), words, "black", font, "lm")
        left += draw.textlength(words, font) + 34 * SMOOTHING


def draw_explanation(
    probe: Image.Image, reference: Image.Image, explanation: dict[str, Any], threshold: float = 4.0
) -> Image.Image:
    """Draw the nodes of every scale in the colour of their region. Lines join the regions that are alike.

    `threshold` is that of the decision. The default is the threshold for an FMR of 0.0001.
    """
    pairs, height = explanation["node_pairs"], HEIGHT * SMOOTHING
    panels, circles, left = [], [], 0
    for side, image in (("probe", probe), ("reference", reference)):
        nodes = [pair[side] for pair in pairs]
        x, y, right, bottom = window = _window(image, nodes)
        zoom = height / (bottom - y)
        panels.append((image.resize((round((right - x) * zoom), height), box=window), left))
        circles.append(
            [
                ((left + (n["x"] + 0.5 - x) * zoom, (n["y"] + 0.5 - y) * zoom), 0.2 * n["radius"] * zoom)
                for n in nodes
            ]
        )
        left += panels[-1][0].width + GAP * SMOOTHING
    picture = Image.new("RGB", (left - GAP * SMOOTHING, height + LEGEND_HEIGHT * SMOOTHING), "white")
    for panel, start in panels:
        picture.paste(panel, (start, 0))

    draw = ImageDraw.Draw(picture, "RGBA")
    colours = {region["name"]: colour_of(region, threshold) for region in explanation["regions"]}
    joined = set()
    for pair, *ends in sorted(zip(pairs, *circles, strict=True), key=lambda each: -each[0]["weight"]):
        colour = colours[pair["region"]] if pair["kept"] else HIDDEN
        for centre, radius in ends:
            _draw_node(draw, centre, radius, colour)
        if colour == ALIKE and pair["region"] not in joined:
            joined.add(pair["region"])
            draw.line([centre for centre, _ in ends], (*colour, 220), SMOOTHING)
    _draw_legend(draw)
    return picture.reduce(SMOOTHING)
