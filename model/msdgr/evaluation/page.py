"""Writes a report as one HTML page, with its plots and images inside it."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path

import jinja2
from PIL import Image

from msdgr.capture.decoding import decode
from msdgr.errors import MsdgrError
from msdgr.evaluation import plots
from msdgr.evaluation.intervals import Estimate
from msdgr.evaluation.report import WORST, Figures, Part, Report

GROUPS_ACROSS = 4


def percent(share: float) -> str:
    return f"{100 * share:.2f}" if share >= 0.01 else f"{100 * share:.2g}"


def in_words(figure: Estimate | float | None) -> str:
    """Format a figure: a rate in percent with its interval, or a count as a whole number."""
    if isinstance(figure, Estimate):
        return f"{percent(figure.value)} ({percent(figure.low)}–{percent(figure.high)})"
    return "" if figure is None else f"{figure:,}" if isinstance(figure, int) else percent(figure)


def lines(figures: Figures) -> Iterator[tuple[str, Estimate | float | None]]:
    """Yield the label and the value of each figure in one part of a report."""
    yield from (("images", figures["images"]), ("people", figures["people"]))
    yield "not captured", figures["failure_to_capture"]
    if pairs := figures.get("verification"):
        yield from (("genuine pairs", pairs["genuine_pairs"]), ("impostor pairs", pairs["impostor_pairs"]))
        yield from (("EER", pairs["eer"]), ("accuracy over the folds", pairs.get("accuracy")))
        yield from ((f"TAR at FMR {100 * fmr:g}%", tar) for fmr, tar in pairs["tar_at_fmr"].items())
        yield from _stated("two images, fmr", pairs["at_stated_fmr"], "fmr", "fnmr")
    if searches := figures.get("identification"):
        yield from (("subjects enrolled", searches["subjects"]), ("searches", searches["probes"]))
        yield from ((f"rank-{k}", rate) for k, rate in searches["rank"].items())
        yield from (
            (f"FNIR at FPIR {100 * fpir:g}%", fnir) for fpir, fnir in searches["fnir_at_fpir"].items()
        )
        yield "shortlist recall", searches.get("shortlist_recall")
        yield "rank-1 as the service searches", searches.get("rank_1_with_fapsm")
        yield "rank-1 as the service searches, without FAPSM", searches.get("rank_1_without_fapsm")
        yield from _stated("verify in the gallery, fmr", searches.get("at_stated_fmr", {}), "fmr", "fnmr")
        yield from _stated("identify, fpir", searches.get("at_stated_fpir", {}), "fpir", "fnir")
        if sized := searches.get("at_gallery_size"):
            for fpir, fnir in sized["fnir"].items():
                yield f"identify among {sized['subjects']:,}, fpir {100 * fpir:g}%: missed", fnir


def _stated(
    call: str, rates: dict[float, Figures], false: str, missed: str
) -> Iterator[tuple[str, Estimate]]:
    for asked, found in rates.items():
        yield f"{call} {100 * asked:g}%: false matches", found[false]
        yield f"{call} {100 * asked:g}%: missed", found[missed]


def _main_parts(report: Report) -> list[tuple[str, Part]]:
    bare = [("bare", report.bare)] if report.bare else []
    return [("everybody", report.everybody), *bare, *report.covers.items()]


def _table(parts: list[tuple[str, Part]]) -> dict[str, list[str]]:
    """Return each figure's label, with its value in each part. A figure that no part has is left out."""
    columns = [dict(lines(part.figures)) for _, part in parts]
    names = (name for column in columns for name, value in column.items() if value is not None)
    return {name: [in_words(column.get(name)) for column in columns] for name in names}


def summary(report: Report) -> str:
    """Return the figures as text for a terminal. Each cover has a column, and the groups a table below."""
    tables = [_main_parts(report)]
    groups = list(report.groups.items())
    tables += [groups[start : start + GROUPS_ACROSS] for start in range(0, len(groups), GROUPS_ACROSS)]
    return "\n\n".join(_as_text(parts, named=len(parts) > 1 or bool(groups)) for parts in tables)


def _as_text(parts: list[tuple[str, Part]], named: bool) -> str:
    header = [["", *(name for name, _ in parts)]] if named else []
    rows = header + [[name, *cells] for name, cells in _table(parts).items()]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    return "\n".join("".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _data_url(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _thumbnail(path: str) -> str | None:
    try:
        image, file = Image.fromarray(decode(Path(path).read_bytes())), io.BytesIO()
    except MsdgrError:
        return None
    image.thumbnail((160, 160))
    image.save(file, "JPEG", quality=80)
    return _data_url("jpeg", file.getvalue())


def page(report: Report) -> str:
    parts = [*_main_parts(report), *report.groups.items()]
    assert report.everybody.trials
    figures = {
        "DET curve": plots.det([(name, part.trials) for name, part in parts if part.trials]),
        "Score histograms": plots.histograms(report.everybody.trials),
    }
    if ranked := [(name, part.ranks) for name, part in parts if part.ranks]:
        figures["CMC curve"] = plots.cmc(ranked)
    pages = jinja2.Environment(loader=jinja2.PackageLoader("msdgr.evaluation", "."), autoescape=True)
    return pages.get_template("page.html").render(
        about=report.about,
        names=[name for name, _ in parts],
        rows=_table(parts),
        figures={title: _data_url("svg+xml", svg) for title, svg in figures.items()},
        worst=report.worst,
        refused=report.worst["not_captured"][: 2 * WORST],
        thumbnail=_thumbnail,
    )
