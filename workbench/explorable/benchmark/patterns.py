"""The tests of texts and pictures, on real plates and photographs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.stats import binomtest

from explorable.benchmark import plate_others
from explorable.benchmark.bench import Bench, Table
from explorable.benchmark.plate_trials import (
    Condition,
    Trial,
    degraded,
    plates,
    random_for,
    tesseract,
    trial,
    typeface_without,
)
from explorable.verdicts.patterns.labels import Label
from explorable.verdicts.patterns.typeface import Typeface

REGIONS = "br", "eu", "us"
WIDTHS = 16, 24, 28, 36, 48, 64, 96
_STRAINS = {
    "wrong kernel": Condition(blur=0.8),
    "motion blur": Condition(motion=3),
    "JPEG 40": Condition(quality=40),
}
_CLIP = Condition(frames=12, noise=12)


def reading(bench: Bench) -> Table:
    """With a typeface learned from other plates, beside enlargement and Tesseract."""
    table, plain = [], Condition()
    for region in REGIONS:
        pooled = []
        for width in WIDTHS:
            if not (labels := [each for each in _scored(bench, region) if each.box[2] >= width]):
                continue
            trials = [
                trial(each, width, plain, typeface_without(bench.data, each)) for each in labels
            ]
            read = tesseract(
                [degraded(each, width, plain, random_for(each, width)) for each in labels]
            )
            baseline = _share(
                [each.text in text for each, text in zip(labels, read or (), strict=False)]
            )
            row = {"region": region, "width": width, **_summary(trials)}
            table.append(row | {"Tesseract": baseline if read else "not installed"})
            pooled += trials
        table.append({"region": region, "width": "all", **_summary(pooled)})
    return table


def strained(bench: Bench) -> Table:
    """Under wrong assumptions. Each plate takes one of the widths, another under each strain."""
    results: dict[tuple[str, str], list[Trial]] = defaultdict(list)
    fonts = {"no typeface": Typeface.load(None), "wrong font": Typeface.load("highway-e")}
    for region in REGIONS:
        for place, label in enumerate(_scored(bench, region)):
            widths = [width for width in WIDTHS if width <= label.box[2]]
            for turn, name in enumerate((*fonts, *_STRAINS)):
                width = widths[(place + 3 * turn) % len(widths)]
                typeface = fonts.get(name) or typeface_without(bench.data, label)
                found = trial(label, width, _STRAINS.get(name, Condition()), typeface)
                results[name, "16 to 96"].append(found)
            if region != "br" and 64 in widths:
                results[f"no typeface, {region}", "64"].append(
                    trial(label, 64, Condition(), fonts["no typeface"])
                )
    return [
        {"condition": name, "width": width, **_summary(trials)}
        for (name, width), trials in results.items()
    ]


def clips(bench: Bench) -> Table:
    """Plates 32 pixels wide with noise of 12 levels, drifting through 12 frames of H.264."""
    table = []
    for region in REGIONS:
        labels = _scored(bench, region)
        trials = [trial(each, 32, _CLIP, typeface_without(bench.data, each)) for each in labels]
        table.append({"region": region, **_summary(trials)})
    return table


def _scored(bench: Bench, region: str) -> list[Label]:
    bench.files("plates/labels.csv")
    return plates(bench.data, region)[::2][: bench.limit]


def _summary(trials: Sequence[Trial]) -> dict[str, Any]:
    """The interval counts plates: a plate fails if its text was excluded in any of its trials."""
    wrong = [each.plate for each in trials if each.truth == "excluded"]
    count = len({each.plate for each in trials})
    low, high = binomtest(len(set(wrong)), count).proportion_ci()
    return {
        "plates": count,
        "ranked first": _share([each.first for each in trials]),
        "one-digit rival excluded": _share(
            [each.near == "excluded" for each in trials if each.near]
        ),
        "unrelated excluded": _share([each.unrelated == "excluded" for each in trials]),
        "inconclusive": _share([each.truth == "inconclusive" for each in trials]),
        "truth excluded": f"{len(wrong)}/{len(trials)}",
        "95% interval, by plate": f"{100 * low:.1f} to {high:.1%}",
        "truth excluded if not named": sum(each.unnamed == "excluded" for each in trials),
        "CPU s": round(float(np.median([each.seconds for each in trials])), 2),
    }


def _share(outcomes: Sequence[bool]) -> str:
    return f"{np.mean(outcomes):.0%}" if outcomes else ""


SUITES: dict[str, Callable[[Bench], Table]] = {
    "plates": reading,
    "plates-strained": strained,
    "plates-clips": clips,
    "plates-drawn": plate_others.drawn,
    "blanks": plate_others.blanks,
    "pictures": plate_others.pictures,
}
