"""A drawing as SVG, with no script, no link and no outside font."""

import functools
import re

from .boxes import WIDTH
from .drawing import BASELINE, FONT_SIZE, Drawing

_FONTS = "'DejaVu Sans Mono', Menlo, Consolas, 'Liberation Mono', monospace"
_NOT_IN_XML = re.compile("[\0-\x1f\ud800-\udfff\ufffe\uffff]")


def write(drawing: Drawing, title: str) -> str:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{drawing.width}" '
        f'height="{drawing.height}" viewBox="0 0 {drawing.width} {drawing.height}" '
        f'font-family="{_FONTS}" font-size="{FONT_SIZE}" shape-rendering="crispEdges">',
        f"<title>{_escape(title)}</title>",
        f'<rect width="100%" height="100%" fill="#{bytes(drawing.background).hex()}"/>',
    ]
    for x, y, width, height, color in drawing.rectangles:
        fill = bytes(color).hex()
        parts.append(f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="#{fill}"/>')
    for x, y, text, cells, color, bold, italic in drawing.texts:
        # Each character is placed, so the grid holds in whatever font the viewer has.
        place = (
            f'x="{_lefts(x, cells)}" xml:space="preserve"'
            if text.isascii()
            else f'x="{x + cells * WIDTH // 2}" text-anchor="middle"'
        )
        font = ' font-weight="bold"' * bold + ' font-style="italic"' * italic
        parts.append(
            f'<text {place} y="{y + BASELINE}" fill="#{bytes(color).hex()}"{font}>'
            f"{_escape(text)}</text>"
        )
    return "\n".join(parts) + "\n</svg>\n"


@functools.lru_cache(1024)
def _lefts(x: int, cells: int) -> str:
    return " ".join(map(str, range(x, x + cells * WIDTH, WIDTH)))


def _escape(text: str) -> str:
    text = text if text.isprintable() else _NOT_IN_XML.sub("\ufffd", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
