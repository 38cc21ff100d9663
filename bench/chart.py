"""A bar chart of speedups, as SVG. Its colours read on light and on dark pages."""

import math
from collections.abc import Mapping
from html import escape

from suite import mean

TEXT, AHEAD, BEHIND = "#777f89", "#2f86d8", "#e0612f"
LEFT, PLOT, RIGHT, STEP = 200, 480, 60, 20


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    style = f'text-anchor="{anchor}" font-weight="{weight}"'
    return f'<text x="{x:.1f}" y="{y + 4.5}" {style}>{escape(words)}</text>'


def draw_chart(groups: Mapping[str, Mapping[str, float]]) -> str:
    """Each group has a title and its cases' speedups. Bars start at 1, on a logarithmic axis."""
    octaves = [math.log2(x) for group in groups.values() for x in group.values()]
    low, high = math.floor(min(0, *octaves)), math.ceil(max(1, *octaves))

    def place(speedup: float) -> float:
        return LEFT + PLOT * (math.log2(speedup) - low) / (high - low)

    marks, y = [], STEP
    for title, group in groups.items():
        heading = f"{title}: {mean(group.values()):.2f}x in geometric mean"
        marks.append(text(8, y, heading, weight="bold"))
        top, bottom = y + STEP // 2, y + STEP * len(group) + STEP // 2
        for octave in range(low, high + 1):
            x, opacity = place(2**octave), 1 if octave == 0 else 0.25
            marks.append(f'<path d="M{x:.1f} {top}V{bottom}" stroke="{TEXT}" opacity="{opacity}"/>')
            marks.append(text(x, bottom + STEP // 2, f"{2**octave:g}x", "middle"))
        for name, speedup in group.items():
            y += STEP
            start, end = sorted((place(1), place(speedup)))
            box = f'x="{start:.1f}" y="{y - 6}" width="{end - start:.1f}" height="12"'
            marks.append(f'<rect {box} fill="{AHEAD if speedup >= 1 else BEHIND}"/>')
            marks += [text(LEFT - 10, y, name, "end"), text(end + 6, y, f"{speedup:.2f}")]
        y += 2 * STEP + STEP // 2
    size = f'width="{LEFT + PLOT + RIGHT}" height="{y - STEP // 2}"'
    style = f'font-family="sans-serif" font-size="13" fill="{TEXT}"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *marks, "</svg>\n"]
    )
