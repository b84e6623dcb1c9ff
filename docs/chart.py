"""Draws the README's chart: python3 docs/chart.py RESULTS.csv... > docs/speed-up.svg"""

import csv
import math
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

COLOURS = {"forward": "#0072b2", "backward_data": "#e69f00", "backward_filter": "#009e73"}
TICKS = [1, 2, 4, 8, 16, 32, 64, 128]
LEAST, MOST = 0.5, 320
LABEL_WIDTH, PANEL_WIDTH, GAP, TOP, ROW_HEIGHT = 190, 310, 24, 64, 16

Key = tuple[str, str, str]  # case, layout, pass


def read_speed_ups(paths: list[str]) -> dict[Key, float]:
    """Of convkit's tuned plans over cuDNN's fastest."""
    times: dict[str, dict[Key, float]] = {"convkit": {}, "cudnn": {}}
    for path in paths:
        lines = Path(path).read_text(encoding="utf-8").splitlines()
        for row in csv.DictReader(line for line in lines if not line.startswith("#")):
            if row["algorithm"] == "tuned" and row["status"] == "ok" and row["library"] in times:
                times[row["library"]][row["name"], row["layout"], row["op"]] = float(row["time_us"])
    return {key: times["cudnn"][key] / ours for key, ours in times["convkit"].items() if key in times["cudnn"]}


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#222") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def panel(speed_ups: dict[Key, float], layout: str, rows: dict[str, int], left: int) -> Iterator[str]:
    def across(ratio: float) -> float:
        return left + PANEL_WIDTH * math.log(min(max(ratio, LEAST), MOST) / LEAST) / math.log(MOST / LEAST)

    yield text(left + PANEL_WIDTH / 2, TOP - 26, layout.upper())
    for tick in TICKS:
        stroke = "#222" if tick == 1 else "#ddd"
        yield f'<path d="M{across(tick):.0f} {TOP - 6}v{len(rows) * ROW_HEIGHT + 6}" stroke="{stroke}"/>'
        yield text(across(tick), TOP - 10, f"{tick}×")
    for (name, its_layout, op), ratio in speed_ups.items():
        if its_layout == layout:
            height = rows[name] + 3 * (list(COLOURS).index(op) - 1)
            yield f'<circle cx="{across(ratio):.1f}" cy="{height}" r="3" fill="{COLOURS[op]}"/>'


def chart(speed_ups: dict[Key, float]) -> Iterator[str]:
    """A row for each case, sorted by its first result, and a panel for each layout."""
    names = list(dict.fromkeys(name for name, _, _ in speed_ups))
    layouts = list(dict.fromkeys(layout for _, layout, _ in speed_ups))
    first = {name: ratio for (name, _, _), ratio in reversed(speed_ups.items())}
    names.sort(key=lambda name: -first[name])
    rows = {name: TOP + ROW_HEIGHT * i + ROW_HEIGHT // 2 for i, name in enumerate(names)}
    width, height = LABEL_WIDTH + len(layouts) * (PANEL_WIDTH + GAP), TOP + len(rows) * ROW_HEIGHT + 8

    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-size="11"'
    yield 'font-family="sans-serif">'
    yield '<rect width="100%" height="100%" fill="#fff"/>'
    yield text(8, 16, "Speed-up over cuDNN's fastest plan", "start")
    for i, (op, colour) in enumerate(COLOURS.items()):
        yield text(LABEL_WIDTH + 60 + 120 * i, 16, "● " + op.replace("_", "-"), "start", colour)
    for i, (name, middle) in enumerate(rows.items()):
        if i % 2 == 0:
            yield f'<rect y="{middle - ROW_HEIGHT // 2}" width="100%" height="{ROW_HEIGHT}" fill="#f4f4f4"/>'
        yield text(LABEL_WIDTH - 8, middle + 4, name, "end")
    for i, layout in enumerate(layouts):
        yield from panel(speed_ups, layout, rows, LABEL_WIDTH + i * (PANEL_WIDTH + GAP))
    yield "</svg>"


if __name__ == "__main__":
    print("\n".join(chart(read_speed_ups(sys.argv[1:]))))
