"""The lesion test's errors, on lesions inserted into real slices before a camera records them."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from explorable.benchmark import lesion_ranges
from explorable.benchmark.bench import Bench, Table
from explorable.benchmark.lesion_trials import SCORED, Scan, places, share, typical_contrast
from explorable.tools.selection import Point
from explorable.verdicts.medical.detection import Site, Weighing
from explorable.verdicts.medical.slices import Array

_DIAMETERS = (3, 4, 6, 8, 12)
_PLACES = {(4, True): 500, (2, True): 250, (4, False): 50, (1, False): 150}
"""In each tissue, by the reduction and by whether the camera is declared."""
_SIZE_ERROR = 1.25
"""The most by which an inserted lesion is larger or smaller than the one asked about."""


class Trial(NamedTuple):
    diameter: float
    predicted: float
    mistaken: bool
    """Whether the clean place is taken for a lesion of any contrast at all."""
    clean: Weighing
    typical: Weighing
    twice: Weighing
    near: Weighing
    multiple: float
    """The contrast of ``near``, over the predicted one."""


def verdicts(bench: Bench, sources: dict[str, str] = SCORED) -> Table:
    groups = defaultdict(list)
    for (reduction, declared), count in _PLACES.items():
        camera = "declared" if declared else "default"
        for scan, tissue, centre, random in places(bench, sources, reduction, count, declared):
            groups[reduction, camera, tissue].append(trial(scan, tissue, centre, random))
    return [
        {"reduction": reduction, "camera": camera, "tissue": tissue} | summary(group)
        for (reduction, camera, tissue), group in groups.items()
    ]


def trial(scan: Scan, tissue: str, centre: Point, random: np.random.Generator) -> Trial:
    """One place, clean and then with three lesions, none of them quite the one asked about."""
    diameter, typical = float(random.choice(_DIAMETERS)), typical_contrast(tissue, random)
    clean, multiple = Site(scan.clean, centre, diameter, typical), 2 ** random.uniform(-1, 1)

    def inserted(contrast: float) -> Weighing:
        size = diameter * _SIZE_ERROR ** random.uniform(-1, 1)
        lesion = scan.lesion(scan.click(centre, diameter, random), size, random)
        return Site(scan.holding(contrast * lesion, random), centre, diameter, contrast).weigh(
            contrast
        )

    return Trial(
        diameter,
        abs(clean.detectable),
        clean.weigh(1e-9 * typical).absent == "excluded",
        clean.weigh(typical),
        inserted(typical),
        inserted(2 * clean.detectable),
        inserted(multiple * clean.detectable),
        multiple,
    )


def summary(group: list[Trial]) -> dict[str, object]:
    lesions = [weighing for t in group for weighing in (t.typical, t.twice, t.near)]
    near = np.array([(t.multiple, t.near.absent == "excluded") for t in group])
    resampled = np.random.default_rng(0).choice(near, (200, len(near)))
    low, high = np.quantile([_half_found(rows) for rows in resampled], [0.025, 0.975])
    medians = (
        f"{d} mm: {np.median(predicted):.0f}"
        for d in _DIAMETERS
        if (predicted := [t.predicted for t in group if t.diameter == d])
    )
    return {
        "places": len(group),
        "true lesion excluded": share([w.present == "excluded" for w in lesions]),
        "without the allowance for blur": share(
            [w.present == "excluded" or (w.hidden and w.absent != "excluded") for w in lesions]
        ),
        "clean taken for a lesion": share([t.mistaken for t in group]),
        "measured over predicted": f"{_half_found(near):.2f} ({low:.2f} to {high:.2f})",
        "found at twice": share([t.twice.absent == "excluded" for t in group]),
        "inconclusive, clean": share([bool(t.clean.inconclusive) for t in group]),
        "inconclusive, with a lesion": share([bool(t.typical.inconclusive) for t in group]),
        "median predicted HU": "; ".join(medians),
    }


def _half_found(trials: Array) -> float:
    """The multiple at which a logistic curve through rows of (multiple, found) passes one half."""
    size, sign = np.log(trials[:, 0]), 2 * trials[:, 1] - 1
    fit = optimize.minimize(
        lambda p: -special.log_expit(sign * p[1] * (size - p[0])).mean(),
        [0, 3],
        bounds=[(-2, 2), (0.1, 50)],
    )
    return float(np.exp(fit.x[0]))


SUITES: dict[str, Callable[[Bench], Table]] = {
    "lesions": verdicts,
    "measurements": lesion_ranges.ranges,
}
