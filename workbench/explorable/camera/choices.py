"""The cameras that a user can ask for by name. Forms and help texts are built from this list."""

import os
import re
from dataclasses import dataclass

from explorable_audit.errors import InputError

MIN_SIGMA, MAX_SIGMA = 0.05, 8.0
MAX_EXTENT = 100.0


@dataclass(frozen=True)
class Parameter:
    name: str
    help: str
    default: float
    low: float
    high: float
    unit: str = ""
    """Written after the number."""


@dataclass(frozen=True)
class Choice:
    name: str
    parameters: tuple[Parameter, ...]
    help: str

    @property
    def syntax(self) -> str:
        return self._joined([p.name.upper() for p in self.parameters])

    @property
    def label(self) -> str:
        """Tells apart the choices that share a name."""
        return self.syntax

    def text(self, *values: float) -> str:
        """What ``--kernel`` takes for these values."""
        return self._joined([f"{value:g}" for value in values])

    def _joined(self, parts: list[str]) -> str:
        listed = ",".join(part + p.unit for part, p in zip(parts, self.parameters, strict=True))
        return f"{self.name}:{listed}" if listed else self.name


def _sigma(name: str, where: str = "") -> Parameter:
    return Parameter(name, f"Sigma{where}, in evidence pixels.", 0.5, MIN_SIGMA, MAX_SIGMA)


def _extent(name: str) -> Parameter:
    return Parameter(name, "In evidence pixels.", 3, 0.1, MAX_EXTENT)


def _places(*names: str) -> tuple[Parameter, ...]:
    return tuple(Parameter(n, "In pixels of the whole frame.", 0, 0, 1e6) for n in names)


_ANGLE = Parameter("angle", "Degrees anticlockwise from the x axis.", 0, -360, 360)
_FWHM = Parameter("fwhm", "The full width at half maximum, in millimetres.", 1, 0.001, 100, "mm")

CHOICES = (
    Choice("bicubic", (), "MATLAB's antialiased bicubic reduction"),
    Choice("box", (), "a sensor behind a perfect lens, which fits any evidence"),
    Choice("bilinear", (), "an antialiased triangle"),
    Choice("lanczos", (), "a windowed sinc with three lobes"),
    Choice("kspace", (), "MR's truncation of k-space"),
    Choice("gaussian", (_sigma("sigma"),), "a round Gaussian"),
    Choice(
        "gaussian",
        (_sigma("along", " along the angle"), _sigma("across", " across it"), _ANGLE),
        "an elliptical Gaussian, by its two sigmas",
    ),
    Choice("gaussian", (_FWHM,), "a Gaussian by its full width at half maximum"),
    Choice("defocus", (_extent("diameter"),), "the disc of a lens that is out of focus"),
    Choice("motion", (_extent("length"), _ANGLE), "steady movement in a straight line"),
    Choice("estimate", (), "estimated from the image alone"),
    Choice("edge", _places("x1", "y1", "x2", "y2"), "measured between two points on a sharp edge"),
    Choice("point", _places("x", "y"), "measured on a small light or spot"),
)

KERNEL_HELP = (
    "The camera's blur: "
    + "; ".join(f"`{choice.syntax}`, {choice.help}" for choice in CHOICES)
    + "; or a file. Lengths are in evidence pixels, and angles in degrees anticlockwise. By "
    "default it is kspace for MR, and otherwise bicubic, or box where bicubic does not fit."
)
FROM_EVIDENCE = ("estimate", "edge", "point")


def spelled(kernel: str | os.PathLike[str]) -> tuple[str, list[float], str] | None:
    """The name, the numbers and their unit in what a user typed. None if it names no choice."""
    name, colon, rest = (part.strip() for part in str(kernel).lower().partition(":"))
    name = "kspace" if name == "k-space" else name
    choices = [choice for choice in CHOICES if choice.name == name]
    if not choices or (colon and os.path.isfile(kernel)):  # noqa: PTH113 (Path raises on long text)
        return None
    unit = "mm" if rest.endswith("mm") else ""
    try:
        values = [float(n) for n in re.split(r"[\s,;()]+", rest.removesuffix(unit)) if n]
    except ValueError:
        pass
    else:
        for wanted in (choice.parameters for choice in choices):
            counts = (len(wanted), len(wanted) - (_ANGLE in wanted))
            if len(values) in counts and unit == (wanted[0].unit if wanted else ""):
                return name, values, unit
    forms = " or ".join(choice.syntax for choice in choices)
    sigma = ", with sigma in evidence pixels" * (name == "gaussian")
    raise InputError(f"write the kernel {kernel} as {forms}{sigma}")
