"""Recognises a face that is lit from behind, and removes the glare that the background spills over it."""

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels

# The light is measured in a square of cells over an aligned face.
_CELLS = 28
_ROWS, _COLUMNS = np.indices((_CELLS, _CELLS)) - np.array([16.0, 13.5])[:, None, None]
_FROM_MIDDLE = np.hypot(_COLUMNS / 8.25, _ROWS / 10.5)
# The middle holds only the eyes, the nose and the mouth. The oval may hold some background too.
_MIDDLE, _OVAL = _FROM_MIDDLE < 0.72, _FROM_MIDDLE < 1
# The middle of a backlit face is darker than the first value, and its range is smaller than the second.
MAX_BRIGHT, MAX_RANGE = 100, 25
# At least this share of the square then shows a background that is brighter than this.
MIN_BACKGROUND_SHARE, BACKGROUND = 0.04, 170
# How far glare may spread, in cells, and the share of the face's variance that it must explain.
GLARE_SPREADS, MIN_GLARE_SHARE = (1.25, 2.25, 3.75, 6.25), 0.15


def is_backlit(aligned: Pixels) -> bool:
    """Return whether an aligned face, of any size, is dim and flat in front of a very bright background."""
    cells = _cells(cv2.cvtColor(aligned, cv2.COLOR_RGB2GRAY))
    if np.count_nonzero(cells > BACKGROUND) < MIN_BACKGROUND_SHARE * cells.size:
        return False
    middle = np.sort(cells[_MIDDLE])
    dark, bright = middle[[len(middle) // 10, -len(middle) // 10]].tolist()
    return bool(bright < MAX_BRIGHT and bright - dark < MAX_RANGE)


def without_glare(aligned: Pixels) -> tuple[Floats, Floats]:
    """Return a backlit face without glare, and the brightness of the cells that show no background.

    Glare is a blurred copy of the background, added to the face. Its spread and strength are fitted.
    """
    grey = cv2.cvtColor(aligned, cv2.COLOR_RGB2GRAY)
    cells = _cells(grey).astype(np.float32)
    is_background = grey > (np.median(cells[_MIDDLE]) + 255) / 2
    background = _cells(is_background.astype(np.float32))
    on_face = _MIDDLE | _OVAL & (cv2.blur(background, (3, 3)) < 0.05)
    face = cells[on_face] - cells[on_face].mean()
    glare, most_explained = np.zeros_like(cells), MIN_GLARE_SHARE * face @ face
    for spread in GLARE_SPREADS:
        blurred = cv2.GaussianBlur(background, (0, 0), spread, borderType=cv2.BORDER_REPLICATE)
        shape = blurred[on_face] - blurred[on_face].mean()
        strength = max(shape @ face, 0) / (shape @ shape + 1e-3)
        if (explained := strength * shape @ face) > most_explained:
            glare, most_explained = strength * blurred, explained
    added = cv2.resize(glare, grey.shape[::-1]) * ~is_background
    return aligned - added[..., None], (cells - glare)[on_face]


def _cells(plane: Pixels | Floats) -> Floats:
    return np.asarray(cv2.resize(plane, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA))
