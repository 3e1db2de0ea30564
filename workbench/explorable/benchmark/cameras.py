"""Cameras that are estimated or chosen from the evidence. Nothing was fitted on these images."""

import io
import time
from collections.abc import Callable, Iterator
from itertools import cycle

import numpy as np
from PIL import Image
from scipy import ndimage

from explorable.benchmark.bench import Bench, Table, means, reduce, session_on, tensor
from explorable.camera import Camera
from explorable.camera.choosing import assess
from explorable.camera.diagnosis import Diagnosis, diagnose
from explorable.camera.estimating import blind
from explorable.evidence import Evidence
from explorable_audit.arrays import Pixels
from explorable_models.metrics.fidelity import luma, psnr

_PHOTOGRAPHS = "bsd100/*"


def _evidence(pixels: Pixels) -> Evidence:
    return Evidence(np.atleast_3d(pixels), "PNG", "")


def _trial(truth: Pixels, camera: Camera) -> dict[str, float]:
    """The luma PSNR of first variants under the usual, the estimated and the true camera."""
    evidence, scale = reduce(truth, camera), camera.scale
    started = time.process_time()
    estimate = assess("estimate", scale, _evidence(evidence)).camera
    row = {"estimate (CPU s)": time.process_time() - started}
    cameras = {"bicubic": Camera.bicubic(scale), "estimate": estimate, "true kernel": camera}
    for name, assumed in cameras.items():
        with session_on(evidence, kernel=assumed) as case:
            pair = (luma(tensor(x[scale:-scale, scale:-scale])) for x in (case.pixels(), truth))
            row[name] = psnr(*pair)
            if name == "estimate":
                row["exact under the estimate"] = case.variant().consistency.holds
    row["over 0.1 dB worse than bicubic"] = row["estimate"] < row["bicubic"] - 0.1
    return row


def _won_back(blur: str, scale: int, rows: list[dict[str, float]]) -> dict[str, object]:
    mean = means(rows)
    share = (mean["estimate"] - mean["bicubic"]) / (mean["true kernel"] - mean["bicubic"])
    rounded = {name: round(value, 2) for name, value in mean.items()}
    return {"blur": blur, "scale": scale, "images": len(rows), "won back": f"{share:.0%}"} | rounded


def gaussians(bench: Bench) -> Table:
    """Both sigmas are uniform in 0.15 to 1.25 evidence pixels (0.6 to 5 output pixels at x4)."""
    random, table = np.random.default_rng(0), []
    for scale, every in ((4, 3), (2, 10)):
        rows = [
            _trial(truth, Camera.gaussian(scale, *random.uniform(0.15, [1.25, 1.25, 180])))
            for truth in bench.images(_PHOTOGRAPHS, scale, every)
        ]
        table.append(_won_back("random Gaussians", scale, rows))
    return table


def shake(bench: Bench) -> Table:
    """Each kernel is also centred on its centre of mass: no image tells how far it was shifted."""
    measured = [np.load(file) for file in bench.files("kernels/*.npy")]
    table = []
    for name, kernels in (("as measured", measured), ("centred", [*map(_centred, measured)])):
        pairs = zip(bench.images(_PHOTOGRAPHS, 4, every=12), cycle(kernels))
        rows = [_trial(truth, Camera.from_kernel(kernel, 4)) for truth, kernel in pairs]
        table.append(
            _won_back(f"shake, {name}", 4, rows[: len(rows) // len(kernels) * len(kernels)])
        )
    return table


def _centred(kernel: Pixels) -> Pixels:
    padded = np.pad(kernel, [(4, 4 + n % 2) for n in kernel.shape])
    off = (np.array(padded.shape) - 1) / 2 - ndimage.center_of_mass(padded)
    return np.asarray(ndimage.shift(padded, off, order=1))


def _jpeg(pixels: Pixels, quality: int) -> Pixels:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def _noisy(pixels: Pixels, sigma: float, random: np.random.Generator) -> Pixels:
    return (pixels + random.normal(0, sigma, pixels.shape)).round().clip(0, 255).astype(np.uint8)


def _findings(image: Pixels, random: np.random.Generator) -> Iterator[tuple[str, bool]]:
    # BSD100 was once JPEG, and halving it takes the marks of that away.
    clean = reduce(image, Camera.bicubic(2))

    def of(pixels: Pixels) -> Diagnosis:
        return diagnose(_evidence(pixels))

    def enlarged(found: Diagnosis) -> bool:
        return bool(found.enlarged or found.band)

    yield "an untouched image is called JPEG", bool(of(clean).jpeg_quality)
    yield "an untouched image is called enlarged", enlarged(of(clean))
    yield "an untouched image is given a streak or a disc", _zeros(blind(clean, 2)) is not None
    for sigma in (3, 10):
        noise = of(_noisy(clean, sigma, random)).noise or 0
        yield f"noise of {sigma} levels is found within 25%", abs(noise / sigma - 1) <= 0.25
    quality = int(random.integers(30, 93))
    found = of(_jpeg(clean, quality)[3:, 5:])
    yield (
        "a cropped JPEG's quality (30 to 92) is found within 2",
        abs((found.jpeg_quality or 0) - quality) <= 2,
    )
    yield "that JPEG is called enlarged", enlarged(found)
    factor, method = random.uniform(1.5, 4), Image.Resampling(random.choice([0, 1, 2, 3]))
    size = (round(clean.shape[1] * factor), round(clean.shape[0] * factor))
    larger = np.asarray(Image.fromarray(clean).resize(size, method))
    yield "an enlargement by 1.5 to 4 is noticed", enlarged(of(larger))
    yield "the same after JPEG 85", enlarged(of(_jpeg(larger, 85)))
    extent, angle = random.uniform(6, 25), random.uniform(0, 180)
    for camera in (Camera.motion(2, extent, angle), Camera.defocus(2, extent)):
        kind, blurred = camera.name.partition(":")[0], _noisy(reduce(image, camera), 1, random)
        zeros = _zeros(blind(blurred, 2))
        right = zeros is not None and zeros[0] == kind and abs(zeros[1] / extent - 1) <= 0.1
        yield f"{kind} of 6 to 25 pixels is found within 10%", right


def _zeros(camera: Camera) -> tuple[str, float] | None:
    kind, _, numbers = camera.name.partition(":")
    return (kind, float(numbers.split(",")[0])) if kind in ("motion", "defocus") else None


def diagnostics(bench: Bench) -> Table:
    random = np.random.default_rng(0)
    rows = [dict(_findings(image, random)) for image in bench.images(_PHOTOGRAPHS, 2, every=3)]
    return [
        {"finding": name, "images": len(rows), "count": sum(row[name] for row in rows)}
        for name in rows[0]
    ]


def defaults(bench: Bench) -> Table:
    """Sharp images as they are, with no kernel declared, against the whole search under bicubic."""
    table = []
    for name, pattern, every in (("BSD100", _PHOTOGRAPHS, 3), ("plates", "plates/*.png", 5)):
        rows = []
        for image in bench.images(pattern, 1, every):
            evidence = np.ascontiguousarray(image[:200, :200])
            with session_on(evidence, model="none") as case:
                exact, chosen = case.variant().consistency.holds, case.history.opened.camera.name
            needless = False
            if chosen != "bicubic":
                with session_on(evidence, model="none", kernel="bicubic") as case:
                    needless = case.variant().consistency.holds
            rows.append((exact, chosen != "bicubic", needless))
        counts = np.sum(rows, 0).tolist()
        labels = ("exactly consistent", "given box", "given box though bicubic fits")
        table.append({"set": name, "images": len(rows)} | dict(zip(labels, counts, strict=True)))
    return table


SUITES: dict[str, Callable[[Bench], Table]] = {
    "blind": gaussians,
    "shake": shake,
    "diagnostics": diagnostics,
    "default-camera": defaults,
}
