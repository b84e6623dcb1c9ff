"""Puts the rows, their summaries, the page's scripts and plotly.js into one file."""

import json
import math
from collections import Counter
from importlib.resources import files
from string import Template
from typing import Any

from plotly.offline import get_plotlyjs  # type: ignore[import-untyped, unused-ignore]

from .matches import BEST_LAYOUT, FASTEST, Section, find_sections
from .results import Results, Row
from .summary import speed_up, summarise

ROW_FIELDS = (*Row._fields, "kernel")
SCRIPTS = ("table.js", "charts.js", "page.js")


def _row_data(row: Row) -> list[Any]:
    plain = {"run": row.run.number, "error": "Infinity" if row.error == math.inf else row.error}
    return [plain[name] if name in plain else getattr(row, name) for name in ROW_FIELDS]


def _titles(sections: list[Section]) -> list[str]:
    """Each names the device and the runs only if it needs them to stand apart."""
    has_devices = len({section.setup.device for section in sections}) > 1
    titles = []
    for setup in (section.setup for section in sections):
        words = [setup.op, setup.type, setup.layout, *([setup.fuse] if setup.fuse != "none" else [])]
        words += [] if setup.is_timed else ["(not timed)"]
        titles.append(" ".join(words) + (f" on {setup.device}" if has_devices else ""))
    uses = Counter(titles)
    for index, section in enumerate(sections):
        if uses[titles[index]] > 1:
            runs = sorted({row.run.number for row in section.rows})
            titles[index] += f", run {'+'.join(map(str, runs[:4]))}{'+…' if runs[4:] else ''}"
    return titles


def _section_data(section: Section, title: str) -> dict[str, Any]:
    return {
        "title": title,
        "device": section.setup.device,
        "is_timed": section.setup.is_timed,
        "rearranges": section.setup.rearranges,
        "mixes_layouts": section.setup.layout == BEST_LAYOUT,
        "rows": [row.number for row in section.rows],
        "lines": list(summarise(section)),
    }


def _speed_ups(sections: list[Section]) -> dict[str, dict[int, float]]:
    """By peer, for each of convkit's rows that has a rival."""
    ratios: dict[str, dict[int, float]] = {}
    for match in (match for each in sections if each.setup.layout != BEST_LAYOUT for match in each.matches):
        for row in match.rows:
            for peer, rival in match.rivals.items():
                if match.label != FASTEST and (ratio := speed_up(row, rival)):
                    ratios.setdefault(peer, {})[row.number] = ratio
    return ratios


def page_data(results: Results) -> dict[str, Any]:
    sections = find_sections(results.runs)
    return {
        "runs": [
            {"number": run.number, "file": run.source, "rows": len(run.rows), **run.facts} for run in results.runs
        ],
        "notes": results.notes,
        "fields": ROW_FIELDS,
        "rows": [_row_data(row) for row in results.rows],
        "speed_ups": list(_speed_ups(sections).items()),
        "sections": list(map(_section_data, sections, _titles(sections))),
    }


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def render(results: Results) -> str:
    """Text from the files enters only as JSON without a `<`, so it cannot end its element."""
    data = json.dumps(page_data(results), separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"), data=data, plotly=get_plotlyjs(), script="\n".join(map(_asset, SCRIPTS))
    )
