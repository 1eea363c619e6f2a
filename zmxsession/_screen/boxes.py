"""Box-drawing, block and braille characters as rectangles.

Drawn this way they meet their neighbours exactly, and need no font.
"""

import functools
import unicodedata

WIDTH, HEIGHT = 10, 20  # of a cell, in pixels
CHARACTERS = "\u2500-\u2570\u2574-\u259f\u2800-\u28ff"  # all but the diagonals

# Left, top, right and bottom within the cell, and how much ink: 0 is the background's colour.
Shape = tuple[int, int, int, int, float]

_THICKNESS = {"LIGHT": 1, "SINGLE": 1, "HEAVY": 3, "DOUBLE": 3}
_ARMS = {"VERTICAL": ("UP", "DOWN"), "HORIZONTAL": ("LEFT", "RIGHT")} | {
    arm: (arm,) for arm in ("UP", "DOWN", "LEFT", "RIGHT")
}
_BRAILLE_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))
_EIGHTHS = {"ONE EIGHTH": 1, "ONE QUARTER": 2, "THREE EIGHTHS": 3, "HALF": 4, "FIVE EIGHTHS": 5,
            "THREE QUARTERS": 6, "SEVEN EIGHTHS": 7}  # fmt: skip
_SHADES = {"LIGHT SHADE": 0.25, "MEDIUM SHADE": 0.5, "DARK SHADE": 0.75, "FULL BLOCK": 1}


@functools.cache
def shapes(character: str) -> list[Shape]:
    """The rectangles of one of `CHARACTERS`, in the order to paint them. Its name says which."""
    name = unicodedata.name(character)
    if name.startswith("BRAILLE"):
        dots = (dot for bit, dot in enumerate(_BRAILLE_DOTS) if ord(character) >> bit & 1)
        return [(2 + 4 * x, 2 + 5 * y, 4 + 4 * x, 4 + 5 * y, 1) for x, y in dots]
    if name.startswith("BOX"):
        return _lines(name.removeprefix("BOX DRAWINGS "))
    if name.startswith("QUADRANT"):
        return [_block(part.split()[-2:], 4) for part in name.split(" AND ")]
    if name in _SHADES:
        return [(0, 0, WIDTH, HEIGHT, _SHADES[name])]
    side, _, share = name.removesuffix(" BLOCK").partition(" ")
    return [_block([side], _EIGHTHS[share])]


def _block(sides: list[str], eighths: int) -> Shape:
    width, height = round(WIDTH * eighths / 8), round(HEIGHT * eighths / 8)
    return (
        WIDTH - width if "RIGHT" in sides else 0,
        HEIGHT - height if "LOWER" in sides else 0,
        width if "LEFT" in sides else WIDTH,
        height if "UPPER" in sides else HEIGHT,
        1,
    )


def _lines(name: str) -> list[Shape]:
    """Read a name such as "DOWN LIGHT AND RIGHT HEAVY". Dashes come out solid, and arcs square."""
    weight, arms = "LIGHT", dict[str, str]()
    for part in name.split(" AND "):
        words = part.split()
        weight = next((word for word in words if word in _THICKNESS), weight)
        arms |= {arm: weight for word in words for arm in _ARMS.get(word, ())}
    strokes: dict[tuple[str, ...], str] = {(arm,): weight for arm, weight in arms.items()}
    for one, other in ("UP", "DOWN"), ("LEFT", "RIGHT"):
        if one in arms and arms[one] == arms.get(other):
            strokes[one, other] = strokes.pop((one,))
            del strokes[other,]
    # A double line is a thick one with its middle taken out.
    return [
        *(_stroke(ends, _THICKNESS[weight], 1) for ends, weight in strokes.items()),
        *(_stroke(ends, 1, 0) for ends, weight in strokes.items() if weight == "DOUBLE"),
    ]


def _stroke(ends: tuple[str, ...], thickness: int, ink: float) -> Shape:
    left, top = (WIDTH - thickness) // 2, (HEIGHT - thickness) // 2
    return (
        0 if "LEFT" in ends else left,
        0 if "UP" in ends else top,
        WIDTH if "RIGHT" in ends else left + thickness,
        HEIGHT if "DOWN" in ends else top + thickness,
        ink,
    )
