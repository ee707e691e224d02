"""Markdown tables and SVG charts."""

import html
import math
import re
from dataclasses import dataclass, field


class Ratio(float):
    """A speed-up, shown as `4.50x`."""


Cell = str | float | None


def ratio(slower: float | None, faster: float | None) -> Ratio | None:
    return Ratio(slower / faster) if slower and faster else None


def show(cell: Cell) -> str:
    """Numbers get three significant digits; text, such as a file's name, stays text."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        return re.sub(r"[\\|<>\[\]*`]", r"\\\g<0>", "".join(filter(str.isprintable, cell)))
    if isinstance(cell, Ratio):
        return f"{cell:.2f}x"
    return f"{cell:.{max(0, 2 - math.floor(math.log10(abs(cell) or 1)))}f}"


@dataclass
class Chart:
    """Bars of speed-ups over a peer, whose own speed is a line at 1x. Saved as `name`.svg."""

    name: str
    title: str
    bars: list[tuple[str, float]]

    def svg(self) -> str:
        left, span, top, pitch = 190, 430, 44, 24
        scale = span / max([1.0, *(value for _, value in self.bars)])
        bottom = top + pitch * len(self.bars)

        def text(x: float, y: float, words: str, style: str = "") -> str:
            return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{html.escape(words)}</text>'

        parts = ['<rect width="100%" height="100%" fill="#fff"/>']
        parts.append(text(12, 24, self.title, 'font-weight="bold"'))
        for row, (label, value) in enumerate(self.bars):
            y, width = top + pitch * row, value * scale
            parts.append(text(left - 8, y + 13, label, 'text-anchor="end"'))
            parts.append(
                f'<rect x="{left}" y="{y}" width="{width:.1f}" height="17" fill="#3b7dd8"/>'
            )
            parts.append(text(left + width + 6, y + 13, f"{value:.1f}x"))
        parts.append(f'<path d="M{left + scale:.1f} {top - 5}V{bottom}" stroke="#222"/>')
        parts.append(text(left + scale, bottom + 15, "1x", 'text-anchor="middle"'))
        size = f'width="{left + span + 60}" height="{bottom + 26}"'
        font = 'font-family="sans-serif" font-size="13" fill="#222"'
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
        return "\n".join([opening, *parts, "</svg>\n"])


@dataclass
class Table:
    """One result. The first column names the rows."""

    title: str
    caption: str
    header: list[str]
    rows: list[list[Cell]] = field(default_factory=list)
    chart: Chart | None = None

    def markdown(self) -> str:
        rule = ["---", *["---:"] * (len(self.header) - 1)]
        lines = [self.header, rule, *([show(cell) for cell in row] for row in self.rows)]
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return f"## {self.title}\n\n{self.caption}\n\n{table}"
