"""Corrects bad light: a face that is dark, lit from behind, or partly in shadow."""

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels
from msdgr.capture.face.backlight import is_backlit, without_glare
from msdgr.capture.geometry import FACE_SIDE

# A face is badly exposed if its bright parts are darker than this, or if its range of values is smaller.
MIN_BRIGHT, MIN_RANGE = 75, 45
# Its dark and bright parts are then moved to these values.
GOOD_DARK, GOOD_BRIGHT, MAX_GAIN = 45, 190, 20
# An image is dark if 98% of it is darker than the first value. That value is then raised to the second.
DARK_IMAGE, BRIGHTENED = 80, 220
# A half of the face is in shadow if even its brightest parts are this many times darker than the other half.
SHADOW_RATIO = 2.0
MAX_SHADOW_BRIGHT = 90
# If the nose is further to one side than this, the head is turned, and that side shows the background.
MAX_NOSE_OFFSET = 10

_LOGS = np.log(np.arange(256, dtype=np.float32) + 3)
# Each pixel's place in the aligned face, as a complex number, from the middle of the face.
_PLACES = np.add.outer(1j * (np.arange(FACE_SIDE) - 63.5), np.arange(FACE_SIDE) - 55.5)
# The light is measured in cells of 4×4 pixels, inside an ellipse that holds only the face.
_CELLS = 28
_CELL_PLACES = _PLACES.reshape(_CELLS, 4, _CELLS, 4).mean((1, 3))
_INSIDE = np.hypot(_CELL_PLACES.real / 33, _CELL_PLACES.imag / 42) < 1
# The directions in which a shadow may lie. Downwards is left out, because a dark mask looks the same.
_DIRECTIONS = np.exp(1j * np.radians(np.arange(135, 406, 5)))
_ACROSS = np.multiply.outer(_DIRECTIONS.conj(), _CELL_PLACES[_INSIDE]).real
# For each direction, the cells in bands of equal size, from the lit side to the shaded side.
_BAND_COUNT = 16
_BAND_SIZE = _INSIDE.sum() // _BAND_COUNT
_BANDS = np.argsort(_ACROSS)[:, : _BAND_COUNT * _BAND_SIZE].reshape(-1, _BAND_COUNT, _BAND_SIZE)
_SIDE_BANDS = 5
# The cells that show whether there is a shadow. In a direction that slopes down, only those above a mask.
_UNMASKED = (_DIRECTIONS.imag[:, None] < 0.01) | (_CELL_PLACES[_INSIDE].imag < 0)
_SIDE_CELLS = 60
_LIT, _SHADED = (np.argsort(np.where(_UNMASKED, sign * _ACROSS, np.inf))[:, :_SIDE_CELLS] for sign in (1, -1))


def relight(aligned: Pixels, nose_offset: float = 0) -> Pixels:
    """Return an aligned face in good, even light. A face that is already in good light is not changed.

    `nose_offset` is how many pixels to the right of the middle the nose is, which shows a turned head.
    """
    if is_backlit(aligned):
        return exposed(*without_glare(aligned))
    cells = _brightness(aligned)
    if (shadow := _shadow_direction(cells, nose_offset)) is not None:
        aligned = (aligned * _shadow_gains(cells, shadow)[..., None]).clip(0, 255).astype(np.uint8)
        cells = _brightness(aligned)
    dark, bright = _dark_and_bright(cells)
    if bright >= MIN_BRIGHT and bright - dark >= MIN_RANGE:
        return aligned
    return exposed(aligned.astype(np.float32), cells)


def exposed(pixels: Floats, face_levels: Floats) -> Pixels:
    """Return an image in which a face has a good exposure. `face_levels` are samples of its brightness."""
    dark, bright = _dark_and_bright(face_levels)
    gain = min((GOOD_BRIGHT - GOOD_DARK) / max(bright - dark, 1), MAX_GAIN)
    if gain > 4:  # Such a gain makes the sensor's noise visible.
        pixels = np.asarray(cv2.GaussianBlur(pixels, (0, 0), min(gain / 10, 1.0)), np.float32)
    corrected: Pixels = ((pixels - bright) * gain + GOOD_BRIGHT).clip(0, 255).astype(np.uint8)
    return corrected


def brighten(pixels: Pixels) -> Pixels:
    """Return a dark image made brighter, for the detector. Any other image is returned unchanged."""
    step = max(min(pixels.shape[:2]) // 24, max(pixels.shape[:2]) // 64, 1)
    values = np.sort(np.maximum.reduce(cv2.split(pixels[::step, ::step])), axis=None)
    bright = int(values[len(values) * 49 // 50])
    if bright >= DARK_IMAGE:
        return pixels
    return cv2.convertScaleAbs(pixels, alpha=min(BRIGHTENED / max(bright, 1), MAX_GAIN))


def even_out(pixels: Pixels, radius: float) -> Pixels:
    """Give every part of an image the same brightness and contrast, so that the detector sees into shadows.

    `radius` is about the size, in pixels, of the details that are kept.
    """
    logs = cv2.LUT(pixels, _LOGS)
    grey = cv2.cvtColor(logs, cv2.COLOR_RGB2GRAY)
    mean = cv2.GaussianBlur(grey, (0, 0), radius)
    spread = cv2.GaussianBlur(np.abs(grey - mean), (0, 0), radius)
    gain = 36 / (spread + 0.06)
    evened = logs * cv2.merge([gain] * 3) + cv2.merge([130 - mean * gain] * 3)
    return np.asarray(evened.clip(0, 255), np.uint8)


def _dark_and_bright(levels: Floats) -> list[float]:
    """Return the brightness of a face's dark parts and of its bright parts, without the extremes."""
    return [float(each) for each in np.sort(levels)[[len(levels) // 30, -len(levels) // 30]]]


def _brightness(aligned: Pixels) -> Floats:
    """Return each cell's brightness. Black cells lie outside the photo, and get the median."""
    grey = cv2.cvtColor(aligned, cv2.COLOR_RGB2GRAY)
    cells = cv2.resize(grey, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)[_INSIDE]
    values: Floats = cells.astype(np.float32)
    if cells.any() and not cells.all():
        values[cells == 0] = np.median(cells[cells > 0])
    return values


def _shadow_direction(cells: Floats, nose_offset: float) -> int | None:
    """Return the index of the direction in which the face has a shadow, if it has one."""
    if np.count_nonzero(cells < MAX_SHADOW_BRIGHT) < 0.9 * _SIDE_CELLS:
        return None
    lit = np.sort(cells[_LIT])[:, round(0.6 * _SIDE_CELLS)]
    shaded = np.sort(cells[_SHADED])[:, round(0.92 * _SIDE_CELLS)]
    possible = (lit > SHADOW_RATIO * (shaded + 1)) & (shaded < MAX_SHADOW_BRIGHT)
    if abs(nose_offset) > MAX_NOSE_OFFSET:
        possible &= _DIRECTIONS.real * np.sign(nose_offset) < 0.3
    if not possible.any():
        return None
    # The right direction is the one whose bands follow the shadow's edge, and so are the most even.
    logs = np.log(cells[_BANDS] + 2)
    unevenness = np.abs(logs - np.median(logs, axis=2, keepdims=True)).mean((1, 2))
    nearby = np.convolve(possible, np.ones(19), "same") > 0
    return int(np.where(nearby, unevenness, np.inf).argmin())


def _shadow_gains(cells: Floats, direction: int) -> Floats:
    """Return the factor (112, 112) that makes each pixel as bright as the lit side."""
    bands = _BANDS[direction]
    levels = np.log(np.quantile(cells[bands], 0.7, axis=1) + 2)
    lit = min(np.median(levels[:_SIDE_BANDS]), np.log(GOOD_BRIGHT))
    shaded = np.median(levels[-_SIDE_BANDS:])
    # The light only falls towards the shaded side. Any rise is a feature of the face, and is kept.
    falling = (np.minimum.accumulate(levels) + np.maximum.accumulate(levels[::-1])[::-1]) / 2
    across = (_PLACES * _DIRECTIONS[direction].conj()).real
    log_gains = np.interp(across, _ACROSS[direction][bands].mean(1), lit - falling.clip(shaded, lit))
    gains: Floats = np.exp(log_gains, dtype=np.float32)
    return gains
