"""Pictures for findings: a window of the evidence beside a prediction, and a contrast-detail plot."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from explorable.display import blocks, shown
from explorable.verdicts.medical.slices import Array
from explorable_audit.evidence import Display

Bytes = NDArray[np.uint8]
_SIDE = 192
_PLOT = (560, 380)
_AREA = (78, 34, 540, 320)
"""Left, top, right and bottom of the axes."""
_INK, _GRID, _CURVE, _MARK = (20, 20, 20), (222, 222, 222), (0, 90, 170), (205, 85, 0)
_ZOOM = 2


def on_one_scale(panels: Mapping[str, Array], inverted: bool) -> tuple[dict[str, Bytes], float]:
    """Each about its own median, so that a residual shares the scale. Also the scale's width."""
    first = next(iter(panels.values()))
    middle = first[tuple(slice(n // 3, n - n // 3) for n in first.shape)]
    half = max(float(np.abs(middle - np.median(first)).max()), float(first.std()), 1e-9)
    display = Display(window=(-half, half), inverted=inverted)
    zoom = max(_SIDE // max(first.shape), 1)
    return {
        label: blocks(shown((values - np.median(values))[..., None], display), zoom)
        for label, values in panels.items()
    }, 2 * half


def contrast_detail(
    curve: Sequence[tuple[float, float]], asked: tuple[float, float], unit: str
) -> Bytes:
    """The curve and the lesion that was asked about, on logarithmic axes."""
    page = Image.new("RGB", (_PLOT[0] * _ZOOM, _PLOT[1] * _ZOOM), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(15 * _ZOOM)
    left, top, right, bottom = (n * _ZOOM for n in _AREA)
    logs = np.log([*curve, asked])
    low, high = logs.min(0) - 0.3, logs.max(0) + 0.5

    def place(diameter: float, contrast: float) -> tuple[float, float]:
        x, y = (np.log([diameter, contrast]) - low) / (high - low)
        return left + x * (right - left), bottom - y * (bottom - top)

    gap = 6 * _ZOOM
    for tick in _ticks(low[0], high[0]):
        x, _ = place(tick, 1)
        pen.line([x, top, x, bottom], _GRID, _ZOOM)
        pen.text((x, bottom + gap), f"{tick:g}", _INK, font, "mt")
    for tick in _ticks(low[1], high[1]):
        _, y = place(1, tick)
        pen.line([left, y, right, y], _GRID, _ZOOM)
        pen.text((left - gap, y), f"{tick:g}", _INK, font, "rm")
    pen.rectangle([left, top, right, bottom], outline=_INK, width=_ZOOM)
    pen.text(((left + right) / 2, page.height - 2 * gap), "Diameter (mm)", _INK, font, "ms")
    label = Image.new("RGB", (bottom - top, 4 * gap), "white")
    ImageDraw.Draw(label).text((label.width / 2, 2 * gap), f"Contrast ({unit})", _INK, font, "mm")
    page.paste(label.rotate(90, expand=True), (0, top))
    points = [place(*point) for point in curve]
    pen.line(points, _CURVE, 2 * _ZOOM, "curve")
    for point in points:
        pen.circle(point, 3 * _ZOOM, _CURVE)
    pen.circle(place(*asked), 5 * _ZOOM, outline=_MARK, width=2 * _ZOOM)
    pen.text((left, top - gap), "found half the time", _CURVE, font, "ld")
    pen.text((right, top - gap), "the lesion asked about", _MARK, font, "rd")
    return np.asarray(page.reduce(_ZOOM))


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers between two natural logs."""
    decades = range(math.floor(low / math.log(10)), math.ceil(high / math.log(10)))
    digits = (1, 2, 5) if len(decades) < 5 else (1,)
    ticks = (digit * 10.0**decade for decade in decades for digit in digits)
    return [tick for tick in ticks if low <= math.log(tick) <= high]
