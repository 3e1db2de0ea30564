"""Kernels as files: NumPy or MATLAB arrays, tables of numbers, or images."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorable.camera.choices import CHOICES
from explorable.evidence import read_evidence
from explorable_audit.errors import InputError
from explorable_audit.files import reading


def read_kernel(path: Path) -> NDArray[np.float64]:
    if not path.is_file():
        names = ", ".join(choice.syntax for choice in CHOICES)
        raise InputError(f"the kernel {path} is not a file, or one of {names}")
    if path.stat().st_size > 1 << 24:
        raise InputError(f"{path} is too large to be a kernel")
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".mat", ".txt", ".csv", ".tsv"):
        return np.asarray(read_evidence(path).colour.mean(2), np.float64)
    try:
        with reading(path):
            readers: dict[str, Callable[[Path], Any]] = {".npy": np.load, ".mat": _matlab}
            return np.array(readers.get(suffix, _table)(path), np.float64)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} does not hold a kernel: {error}") from error


def _matlab(path: Path) -> NDArray[np.float64]:
    from scipy.io import loadmat

    arrays = [value for name, value in loadmat(path).items() if not name.startswith("__")]
    if len(arrays) != 1:
        raise ValueError(f"it has {len(arrays)} variables, and a kernel file has one")
    return np.asarray(arrays[0])


def _table(path: Path) -> list[list[float]]:
    rows: list[list[float]] = []
    text = path.read_text(encoding="utf-8-sig").replace('"', "")
    # Where something else separates the cells, a comma inside one is a decimal mark.
    decimal_commas = re.search(r"\d,\d", text) and re.search(r"\d(;|\t| +)-?\d", text)
    for number, line in enumerate(text.splitlines(), 1):
        line = line.partition("#")[0].replace(",", "." if decimal_commas else " ")
        try:
            row = [float(cell) for cell in line.replace(";", " ").split()]
        except ValueError:
            raise ValueError(
                f"line {number} is not only numbers; remove titles and headers"
            ) from None
        if row and rows and len(row) != len(rows[0]):
            raise ValueError(f"line {number} has {len(row)} numbers, and the first {len(rows[0])}")
        if row:
            rows.append(row)
    return rows
