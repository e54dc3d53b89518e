"""Iris codes that need no training: the paper's 2-D Gabor nodes, and a log-Gabor baseline."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from msdgr.arrays import Flags, Floats, Ints, Pixels

WAVELENGTHS = 8 * 2 ** (np.arange(5) / 2)
ORIENTATIONS = 8
WINDOW, PITCH = 9, 2
# A window's 9,720 bits are far from independent, so an even sample of them is kept.
NODE_BITS = 256


@cache
def _bank(height: int, width: int) -> Floats:
    """Frequency responses (40, height, width), an octave wide."""
    down, across = np.meshgrid(np.fft.fftfreq(height), np.fft.fftfreq(width), indexing="ij")
    filters = []
    for wavelength in WAVELENGTHS:
        for angle in np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS:
            off = np.hypot(across * wavelength - np.cos(angle), down * wavelength - np.sin(angle))
            filters.append(np.exp(-(off**2) / (2 * 0.3**2)) * (np.hypot(across, down) > 0))
    return np.array(filters, np.float32)


def _levelled(strip: Pixels, usable: Flags) -> Floats:
    """The strip less each row's usual grey, and flat where it is not usable."""
    rows = (strip * usable).sum(1, keepdims=True) / usable.sum(1, keepdims=True).clip(1)
    levelled: Floats = ((strip - rows) * usable).astype(np.float32)
    return levelled


def gabor_codes(strip: Pixels, usable: Flags) -> Flags:
    """(120, height, width): each of 40 filters' real part, imaginary part and energy, as bits."""
    height = len(strip)
    padded = np.pad(_levelled(strip, usable), ((0, height // 2), (0, 0)))
    responses = np.fft.ifft2(np.fft.fft2(padded) * _bank(*padded.shape))[:, :height]
    energy = np.abs(responses)
    usual = np.median(energy[:, ::4, ::4], axis=(1, 2), keepdims=True)
    return np.concatenate([responses.real > 0, responses.imag > 0, energy > usual])


def gabor_nodes(codes: Flags, places: Floats) -> Floats:
    """(nodes, 256) of ±1, from the 9×9 window at each place. A cosine is 1 − 2 × Hamming distance."""
    channels, height, width = codes.shape
    # The step shares no factor with 9 or 120, so it reaches every channel and every cell.
    channel, row, column = np.unravel_index(np.arange(NODE_BITS) * 37, (channels, WINDOW, WINDOW))
    x, y = places.round().astype(int).T[..., None]
    rows = (y + (row - WINDOW // 2) * PITCH).clip(0, height - 1)
    return np.where(codes[channel, rows, (x + (column - WINDOW // 2) * PITCH) % width], 1.0, -1.0)


@dataclass(frozen=True)
class LogGaborCodes:
    """Masek's 1-D log-Gabor codes: (strips, bands × 2, width) of ±1, and 0 where not usable."""

    bits: NDArray[np.int8]

    @classmethod
    def of(cls, strips: Pixels, usable: Flags, wavelength: float = 20, bands: int = 8) -> "LogGaborCodes":
        count, _, width = strips.shape
        levelled = np.array(list(map(_levelled, strips, usable))).reshape(count, bands, -1, width).mean(2)
        frequencies = np.fft.fftfreq(width)
        octaves = np.log(np.maximum(frequencies, 1e-9) * wavelength)
        response = np.fft.ifft(np.fft.fft(levelled) * np.exp(-(octaves**2) / (2 * np.log(0.5) ** 2)))
        shown = usable.reshape(count, bands, -1, width).all(2)
        return cls(
            np.concatenate([np.sign(response.real) * shown, np.sign(response.imag) * shown], 1).astype(
                np.int8
            )
        )

    def distances(self, references: "LogGaborCodes", most: int = 16) -> tuple[Floats, Ints]:
        """(self, references): the least masked Hamming distance over rolls of self, and that roll."""
        theirs = references.bits.reshape(len(references.bits), -1).astype(np.float32).T
        shown = (
            np.abs(references.bits[:, : references.bits.shape[1] // 2])
            .reshape(theirs.shape[1], -1)
            .astype(np.float32)
            .T
        )
        best = np.ones((len(self.bits), theirs.shape[1]), np.float32)
        rolls = np.zeros(best.shape, int)
        for roll in range(-most, most + 1):
            ours = np.roll(self.bits, roll, -1).reshape(len(best), -1).astype(np.float32)
            counted = 2 * np.abs(ours[:, : len(shown)]) @ shown
            distance = 0.5 - ours @ theirs / (2 * counted.clip(1))
            rolls[distance < best] = roll
            np.minimum(best, distance, out=best)
        return best, rolls
