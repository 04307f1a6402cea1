"""Draws doc/speed.svg from the rows of doc/speed.md that have a ratio and a target."""

import html
import math
import re
from pathlib import Path

DOC = Path(__file__).resolve().parent.parent / "doc"
ROW = re.compile(r"^\| ([^|]+) \|.* \| ([\d.]+) \| ([\d.]+)(, missed)? \|$", re.MULTILINE)
TICKS = [0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500]
LEFT = 330
WIDTH = 780
TOP = 46
PITCH = 17


def place(ratio: float) -> float:
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + (WIDTH - LEFT - 45) * share, 1)


def draw(rows: list[tuple[str, str, str, str]]) -> str:
    bottom = TOP + PITCH * len(rows)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 8}" '
             'font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>',
             f'<text x="{LEFT}" y="16">Times as fast as the fastest peer. A stroke marks the '
             'target; orange misses it.</text>']
    for tick in TICKS:
        parts.append(f'<path d="M{place(tick)} {TOP}V{bottom}" stroke="#ddd"/><text '
                     f'x="{place(tick)}" y="{TOP - 6}" text-anchor="middle">{tick}</text>')
    for number, (title, ratio, target, missed) in enumerate(rows):
        y = TOP + PITCH * number
        start, end = sorted([place(1), place(float(ratio))])
        label = html.escape(title.replace("`", ""))
        parts.append(
            f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{label}</text>'
            f'<path d="M{start} {y + 9}H{end}" stroke-width="11" '
            f'stroke="{"#e08214" if missed else "#4393c3"}"/>'
            f'<path d="M{place(float(target))} {y + 1}v16" stroke="black"/>'
            f'<text x="{max(end, place(float(target))) + 5}" y="{y + 13}">{ratio}</text>')
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    paragraphs = (DOC / "speed.md").read_text().split("\n\n")
    tables = "\n".join(text for text in paragraphs if "| ratio | target |" in text)
    (DOC / "speed.svg").write_text(draw(ROW.findall(tables)))
