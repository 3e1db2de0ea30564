"""The tests of texts and pictures on what is no photograph of a plate."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from PIL import Image

from explorable.benchmark.bench import Bench, Table
from explorable.benchmark.plate_trials import LEVEL, Photo, Rectangle, as_jpeg, judged, observed_in
from explorable.picture import Picture
from explorable.typefaces import TYPEFACES, render_text
from explorable.verdicts.patterns.matching import NOTHING, Matching, Motif
from explorable.verdicts.patterns.pattern import Pattern
from explorable.verdicts.patterns.reading import Reading
from explorable.verdicts.patterns.search import Search
from explorable.verdicts.patterns.typeface import Typeface

_PATTERN = Pattern.parse("AAA-9999")
_SEED = 1
"""Constants were chosen with another."""
_CASES = 50
_RIVALS = 4


def drawn(bench: Bench, seed: int = _SEED) -> Table:
    """Texts in the shipped fonts, with proportional spacing, stretched to fill a plate."""
    random, tallies = (
        np.random.default_rng(seed),
        {"its own": Counter[str](), "none": Counter[str]()},
    )
    for case in range(bench.limit or _CASES):
        font, text, frame, box = drawn_plate(random)
        given = "its own" if case % 2 else "none"
        found = judged(
            observed_in([frame], box),
            _PATTERN,
            Typeface.load(font if case % 2 else None),
            text,
            random,
        )
        tallies[given].update(
            {
                "cases": 1,
                "ranked first": found.first,
                "one-digit rival excluded": found.near == "excluded",
                "inconclusive": found.truth == "inconclusive",
                "truth excluded": found.truth == "excluded",
            }
        )
    return [
        {"typeface": name, **{k: int(n) for k, n in tally.items()}}
        for name, tally in tallies.items()
    ]


def drawn_plate(random: np.random.Generator) -> tuple[str, str, Photo, Rectangle]:
    font = str(random.choice(list(TYPEFACES)))
    text = "".join(random.choice(list(slot)) for slot in _PATTERN.slots)
    width = random.uniform(22, 64)
    plate = np.array([1, random.uniform(0.2, 0.4)]) * width * 8
    ink = Image.fromarray(render_text(f"{text[:3]}{random.choice([' ', '-'])}{text[3:]}", font))
    ink = ink.resize(tuple((plate * random.uniform((0.8, 0.65), 1)).astype(int)))
    scene, (x, y) = Image.new("L", (640, 320), 60), (np.array([640, 320]) - plate) / 2
    scene.paste(225, (int(x), int(y), int(x + plate[0]), int(y + plate[1])))
    scene.paste(25, (320 - ink.width // 2, 160 - ink.height // 2), ink)
    return font, text, _recorded(scene, 8, random), _loose((x, y, *plate), 8, random)


def blanks(bench: Bench, seed: int = _SEED) -> Table:
    """Regions that hold no text. Each should be inconclusive."""
    random, stock = np.random.default_rng(seed), Typeface.load(None)

    def noise() -> Iterator[Photo]:
        for _ in range(bench.limit or _CASES // 2):
            yield (
                random.normal(128, random.uniform(1, 40), (60, 80, 3)).clip(0, 255).astype(np.uint8)
            )

    photographs = (_recorded(image, 4, random) for image in _photographs(bench, seed))
    table = []
    for name, images in (("noise", noise()), ("photographs", photographs)):
        tally = Counter(
            dict.fromkeys(("too little information", "the model does not fit", "read"), 0)
        )
        for image in images:
            width = random.uniform(20, 64)
            size = width, width * random.uniform(0.22, 0.5)
            x, y = random.uniform(0, np.subtract(image.shape[1::-1], size))
            doubt = Reading(
                Search(observed_in([image], (x, y, *size)), _PATTERN, stock), LEVEL
            ).doubt
            tally[doubt.kind if doubt else "read"] += 1
        table.append({"region": name, **tally})
    return table


def pictures(bench: Bench, seed: int = _SEED) -> Table:
    """One of four symbols, or none, printed askew on a photograph's shading."""
    random, tallies = np.random.default_rng(seed), dict[str, Counter[str]]()
    for case, photograph in enumerate(_photographs(bench, seed)):
        symbols = [
            render_text(c, "fe") for c in random.choice(list(_PATTERN.alphabet), _RIVALS, False)
        ]
        truth, side = (0 if case % 4 else _RIVALS), (6, 10, 20)[case % 3]
        scene = Image.eval(photograph.resize((256, 256)), lambda value: 130 + value // 4)
        size = round(8 * side * symbols[0].shape[1] / len(symbols[0])), 8 * side
        x, y = 128 - size[0] // 2, 128 - size[1] // 2
        if truth < _RIVALS:
            ink = (
                Image.fromarray(symbols[truth])
                .resize(size)
                .rotate(random.normal(0, 4), Image.Resampling.BICUBIC)
            )
            scene.paste((50, 40, 60), (x, y), ink)
        observed = observed_in([_recorded(scene, 8, random)], _loose((x, y, *size), 8, random))
        motifs = [*(Motif.of(Picture(symbol)) for symbol in symbols), NOTHING]
        matching = Matching(observed, motifs, 10, LEVEL, 0)
        excluded = (matching.costs > matching.threshold) & (matching.doubt is None)
        tallies.setdefault("nothing" if truth else f"a symbol {side} px high", Counter()).update(
            {
                "cases": 1,
                "ranked first": int(matching.costs.argmin() == truth),
                f"rivals excluded, of {_RIVALS} a case": int(np.delete(excluded, truth).sum()),
                "inconclusive": int(matching.doubt is not None),
                "truth excluded": int(excluded[truth]),
            }
        )
    return [{"truth": name, **tally} for name, tally in tallies.items()]


def _photographs(bench: Bench, seed: int) -> Iterator[Image.Image]:
    files = Bench(bench.data, None).files("bsd100/*")[seed % 2 :: 2][: bench.limit]
    return (Image.open(file).convert("RGB") for file in files)


def _recorded(scene: Image.Image, factor: int, random: np.random.Generator) -> Photo:
    size = scene.width // factor, scene.height // factor
    small = np.asarray(scene.convert("RGB").resize(size, Image.Resampling.BICUBIC))
    return as_jpeg(
        (small + random.normal(0, 2, small.shape)).round().clip(0, 255).astype(np.uint8), 85
    )


def _loose(box: tuple[float, ...], factor: int, random: np.random.Generator) -> Rectangle:
    x, y, width, height = np.divide(box, factor) + random.uniform(-1, 1, 4)
    return x, y, width, height
