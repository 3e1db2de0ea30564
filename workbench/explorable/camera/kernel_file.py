"""Kernels as files: NumPy or MATLAB arrays, tables of numbers, or images."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorable.camera.choices import CHOICES
from explorable.evidence import read_evidence
from explorable.evidence.writing import encode_png
from explorable_audit.camera import CameraRecord
from explorable_audit.errors import InputError
from explorable_audit.files import reading, require_new, writing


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


def require_kernel_path(path: Path) -> None:
    if path.suffix.lower() not in (".npy", ".csv", ".txt", ".png"):
        raise InputError(f"a kernel is saved as .npy, .csv, .txt or .png, and not as {path.name}")
    require_new(path)


def write_kernel(path: Path, camera: CameraRecord) -> None:
    """The point-spread function, as `read_kernel` takes it back."""
    psf, suffix = camera.kernel[::-1, ::-1], path.suffix.lower()
    if not camera.local:
        raise InputError("a k-space camera has no kernel to save; give --kernel kspace instead")
    if suffix == ".png" and psf.min() < 0:
        raise InputError(
            f"{camera.name} has negative taps, which PNG cannot hold; use .npy or .csv"
        )
    with writing(path) as partial, partial.open("wb") as file:
        if suffix == ".npy":
            np.save(file, psf)
        elif suffix == ".png":
            file.write(encode_png(np.rint(psf / psf.max() * 65535).astype(np.uint16)[..., None]))
        else:
            np.savetxt(file, psf, "%.17g", "," if suffix == ".csv" else " ")


def _matlab(path: Path) -> NDArray[np.float64]:
    from scipy.io import loadmat

    arrays = [value for name, value in loadmat(path).items() if not name.startswith("__")]
    if len(arrays) != 1:
        raise ValueError(f"it has {len(arrays)} variables, and a kernel file has one")
    return np.asarray(arrays[0])


def _table(path: Path) -> list[list[float]]:
    # A spreadsheet's errors start as a comment does.
    text = re.sub(r"#(?![A-Z/0]+[!?]|N/A).*", "", path.read_text(encoding="utf-8-sig"))
    text = text.replace('"', "")
    # Where something else separates the cells, a comma inside one is a decimal mark.
    if re.search(r"\d,\d", text) and re.search(r"\d(;|\t| +)-?\d", text):
        text = text.replace(",", ".")
    rows: dict[int, dict[int, float]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        for column, cell in enumerate(re.split(r" *[,;\t] *| +", line.strip(" "))):
            try:
                if cell.strip():
                    rows.setdefault(number, {})[column] = float(cell)
            except ValueError:
                raise ValueError(
                    f"line {number} has {cell[:20]!r}; keep only numbers, with no title or header"
                ) from None
    if not rows:
        raise ValueError("it has no numbers")
    columns = set().union(*rows.values())
    for number, row in rows.items():
        if len(row) < len(columns):
            raise ValueError(f"line {number} has an empty cell; write 0 where the kernel is zero")
    return [list(row.values()) for row in rows.values()]
