"""What a new pack says about itself: the summary that the command prints, and its model card."""

from dataclasses import dataclass

from msdgr.packs_add.catalogue import PixelFormat
from msdgr.packs_add.terms import OUTSIDE_THE_PACK, Component, combined_terms
from msdgr.packs_add.weighing import Weights

CARD_FILE = "MODEL_CARD.md"


@dataclass(frozen=True)
class Card:
    pack_id: str
    components: list[Component]  # the face model first
    pixel_format: PixelFormat
    pixel_format_guessed: bool
    has_regions: bool
    tells_people_apart: bool  # whether the model does so on the photos
    weights: Weights | None  # None if the pack holds no network of ours
    people: int
    photos: int
    left_out: int  # photos that were refused, or beyond the limit
    supported_fmr: float

    @property
    def terms(self) -> str:
        return combined_terms(self.components)

    def summary(self) -> list[str]:
        """Return sentences about how the pack matches, and which rates its calibration supports."""
        guessed = " That was measured on the photos. If it is wrong, give --pixels."
        warning = "Warning: the model hardly tells people apart. Is it a face model, and is --pixels right?"
        return [
            *[warning] * (not self.tells_people_apart),
            f"The model takes pixels in the format {self.pixel_format}.{guessed * self.pixel_format_guessed}",
            "The model ends in a linear layer, so a comparison gives hidden regions less weight."
            if self.has_regions
            else "The model does not end in a linear layer over a map, so its whole feature is always used.",
            self._weights_in_words(),
            f"It was calibrated on {self.photos:,} photos of {self.people:,} people"
            + (f", and {self.left_out:,} more photos were left out." if self.left_out else "."),
            f"They support an fmr down to {self.supported_fmr:.2g}. Stricter rates are estimated from the "
            "spread of strangers' scores, and answers at those rates are marked as extrapolated.",
        ]

    def _weights_in_words(self) -> str:
        if not (weights := self.weights):
            covers = "Only masks are" if self.has_regions else "Not even masks are"
            return (
                f"The model's feature alone makes the score. {covers} recognised as covers. "
                "Only upright faces are found, and drawings and animals are not refused."
            )
        ours, theirs = (share * (1 - weights.graph) for share in (weights.ours, 1 - weights.ours))
        return (
            f"The model separates people {weights.lead:.2f} times as well as msdgr's own feature. "
            f"The score is {theirs:.0%} its feature, {ours:.0%} msdgr's feature and {weights.graph:.0%} "
            "msdgr's graph."
        )

    def markdown(self) -> str:
        rows = (
            (each.role, each.name, each.entry.address if each.entry else "", each.licence, each.sha256 or "")
            for each in self.components
        )
        table = "\n".join("| " + " | ".join(map(_cell, row)) + " |" for row in rows)
        ours = (
            "The files whose names start with the embedded pack's id are its own card and licences."
            if self.weights
            else f"This pack holds nothing that msdgr's makers trained. {OUTSIDE_THE_PACK}"
        )
        summary = "\n".join(f"- {sentence}" for sentence in self.summary())
        return f"""# {self.pack_id}

This face pack was made by `msdgr packs add`.

## Terms

**{_cell(self.terms)}**

| Role | Name | Source on the Hugging Face Hub | Licence | SHA-256 of the original file |
|---|---|---|---|---|
{table}

{ours}

A licence covers a model's file. The data that the model was trained on may have other terms, so read its
makers' own card. If you pass this pack on, include each model's licence text and notices. The face model's
graph was changed: it takes other input, runs faster, and has more outputs.

The pack holds no photos or templates. It holds statistics of the calibration photos, so the terms of those
photos apply too.

## How it matches

{summary}

Its accuracy has not been measured. Measure it on other people with `msdgr packs compare` or `msdgr evaluate`.
"""


def _cell(text: str) -> str:
    """Return text that stays inside one cell of a Markdown table, and is not read as markup."""
    return "".join("\\" + letter if letter in "\\|*<[`" else letter for letter in " ".join(text.split()))
