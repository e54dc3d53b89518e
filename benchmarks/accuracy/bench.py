"""The data, the cache and the table writer that all sections use."""

import hashlib
import pickle
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from benchmarks.page import write_table
from msdgr import Pack
from msdgr.arrays import Ints
from msdgr.evaluation.intervals import Estimate
from msdgr.evaluation.population import Population
from msdgr.evaluation.scorers import Scorer
from msdgr.evaluation.verification import Trials
from msdgr.packs.pack import CALIBRATION_FILE

Kept = TypeVar("Kept")
Cell = Estimate | float | str | None


@dataclass(frozen=True)
class Bench:
    sets: Path
    work: Path
    docs: Path
    face_pack: str
    pairs: Path | None = None
    peer: Sequence[Path] = ()  # YuNet and SFace
    face_parts: Path | None = None
    iris_parts: Path | None = None

    def kept(self, name: str, maker: object, make: Callable[[], Kept]) -> Kept:
        """Return what `make` gives, cached for each `maker`: a pack, or anything with a stable repr."""
        if isinstance(maker, Pack):
            maker = (maker.id, [each for each in maker.manifest.files.items() if each[0] != CALIBRATION_FILE])
        path = self.work / f"{name}-{hashlib.sha256(repr(maker).encode()).hexdigest()[:10]}.pickle"
        if not path.exists():
            path.with_suffix(".partial").write_bytes(pickle.dumps(make()))
            path.with_suffix(".partial").replace(path)
        return pickle.loads(path.read_bytes())

    def table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        """Replace the table of that name, on whichever page of the manual has its marker."""
        pages = (page for page in self.docs.glob("*.md") if f"<!-- {name} -->" in page.read_text())
        # The performance page has tables of its own, and some have the same names.
        page = next((page for page in pages if page.stem != "performance"), self.docs / "accuracy.md")
        write_table(page, name, header, ([_cell(cell) for cell in row] for row in rows))


def _percent(share: float) -> str:
    return f"{100 * share:.1f}" if share >= 0.03 else f"{100 * share:.2g}"


def _cell(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        return f"{_percent(cell.value)} ({_percent(cell.low)}–{_percent(cell.high)})"
    return "" if cell is None else cell if isinstance(cell, str) else _percent(cell)


def ratio(ours: Estimate, theirs: Estimate) -> str:
    """Return our misses divided by theirs, from two rates of success on the same people."""
    with np.errstate(divide="ignore", invalid="ignore"):
        found = Estimate.of(np.nan_to_num((1 - ours.values) / (1 - theirs.values), nan=1, posinf=99))
    return f"{found.value:.2f} ({found.low:.2f}–{found.high:.2f})"


@dataclass(frozen=True)
class Test:
    """Probes and references, as rows of one population."""

    people: Population
    probes: Ints
    references: Ints

    @classmethod
    def of(cls, probes: Population, references: Population) -> "Test":
        columns = (
            np.append(getattr(probes, n), getattr(references, n)) for n in ("person", "family", "photo")
        )
        rows = np.arange(len(probes.views) + len(references.views))
        people = Population([*probes.views, *references.views], *columns, rows >= len(probes.views))
        return cls(people, rows[~people.plain], rows[people.plain])

    def trials(self, scores: Scorer) -> Trials:
        return Trials.between(scores, self.people, self.probes, self.references)

    def tar(self, scores: Scorer) -> Estimate:
        return self.trials(scores).measure([1e-3], []).tar[1e-3]
