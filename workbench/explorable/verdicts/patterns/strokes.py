"""Characters as a press stamps them: lines of one width, in the shapes that the fonts lack."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

_WIDTH, _HEIGHT, _MARGIN = 60, 100, 20
BODY = (_MARGIN + _WIDTH / 2, _MARGIN + _HEIGHT / 2), (_WIDTH, _HEIGHT)
"""The centre and the size of a character on its page."""

# A point is two digits, x then y, from 0 to 8. A bar parts the lines, and a semicolon the shapes.
# A tilde marks a rounded corner.
_RING = "04 00~ 80~ 88~ 08~ 04"
_SHAPES = {
    "0": _RING,
    "1": "40 48; 21 40 48|28 68",
    "2": "02 00~ 80~ 84~ 05~ 08 88; 02 00~ 80~ 83~ 08 88",
    "3": "01 00~ 80~ 84~ 34|34 84~ 88~ 08~ 07; 00 80 33 83~ 88~ 08~ 07",
    "4": "68 60 06 86; 40 06 86|63 68",
    "5": "80 00 03 83~ 88~ 08~ 07",
    "6": "71 70~ 00~ 08~ 88~ 84~ 04; 50 05~ 08~ 88~ 83~ 23",
    "7": "00 80 38; 01 00 80 81 44~ 48",
    "8": "44 04~ 00~ 80~ 84~ 44 04~ 08~ 88~ 84~ 44",
    "9": "17 18~ 88~ 80~ 00~ 04~ 84; 38 83~ 80~ 00~ 05~ 65",
    "A": "08 40 88|16 76; 08 00~ 80~ 88|05 85",
    "B": "04 84~ 80~ 00 08 88~ 84~ 04; 00 80~ 84~ 24 84~ 88~ 08|20 28",
    "C": "82 80~ 00~ 08~ 88~ 86",
    "D": "04 00 80~ 88~ 08 04; 00 80~ 88~ 08|20 28",
    "E": "80 00 08 88|04 64",
    "F": "80 00 08|04 64",
    "G": "82 80~ 00~ 08~ 88~ 84 44",
    "H": "00 08|80 88|04 84",
    "I": "40 48; 40 48|20 60|28 68",
    "J": "80 88~ 08~ 06",
    "K": "00 08|80 05|33 88",
    "L": "00 08 88",
    "M": "08 00 45 80 88",
    "N": "08 00 88 80",
    "O": _RING,
    "P": "08 00 80~ 84~ 04",
    "Q": f"{_RING}|45 88",
    "R": "08 00 80~ 84~ 04|44 88",
    "S": "81 80~ 00~ 04~ 84~ 88~ 08~ 07",
    "T": "00 80|40 48",
    "U": "00 08~ 88~ 80",
    "V": "00 48 80",
    "W": "00 28 42 68 80; 00 08 43 88 80",
    "X": "00 88|80 08",
    "Y": "00 44 80|44 48",
    "Z": "00 80 08 88",
}
_RADIUS = 22


def drawn(character: str, stem: float) -> list[NDArray[np.uint8]]:
    """Each shape of ``character``, white on black, in lines ``stem`` character widths thick."""
    pages, thickness = [], round(stem * _WIDTH)
    for shape in _SHAPES[character].split(";"):
        page = Image.new("L", (_WIDTH + 2 * _MARGIN, _HEIGHT + 2 * _MARGIN))
        pen = ImageDraw.Draw(page)
        for line in shape.split("|"):
            path = _path(line.split(), thickness)
            pen.line(path, 255, thickness)
            for point in path:
                pen.circle(point, thickness / 2 - 0.5, 255)
        pages.append(np.asarray(page))
    return pages


def _path(marks: list[str], thickness: int) -> list[tuple[float, float]]:
    points = np.array([(int(mark[0]), int(mark[1])) for mark in marks]) / 8
    points = points * (_WIDTH - thickness, _HEIGHT - thickness) + _MARGIN + (thickness - 1) / 2
    along, path = np.linspace(0, 1, 6)[:, None], []
    for place, (mark, point) in enumerate(zip(marks, points, strict=True)):
        if not mark.endswith("~"):
            path.append(point)
            continue
        before, after = (
            side * min(_RADIUS / np.hypot(*side), 0.5)
            for side in (points[place - 1] - point, points[place + 1] - point)
        )
        path.extend(point + (1 - along) ** 2 * before + along**2 * after)
    return [(x, y) for x, y in path]
