"""Whole edits of 100x100 output pixels, on small and large evidence: python benchmarks/edits.py"""

import statistics
import time
from collections import defaultdict
from itertools import count

import numpy as np
import skimage.data
from calls import calls

from explorable import Camera, tools
from explorable.benchmark import markdown
from explorable.benchmark.bench import reduce, session_on
from explorable.benchmark.speed import seconds


def measure(side):
    tile = reduce(skimage.data.astronaut(), Camera.bicubic(4))
    evidence = np.pad(tile, ((0, side - 128), (0, side - 128), (0, 0)), "symmetric")
    with session_on(evidence) as case:
        times = defaultdict(list)
        for place in range(30, 80, 10):
            for shift, name in enumerate(calls((0, 0, 25, 25))):
                # A new place each time, so that the trunk's cache never helps.
                tool = calls((place + shift, place, 25, 25))[name]
                began = time.perf_counter()
                case.apply(tool, parent="v1")
                times[name].append(time.perf_counter() - began)
        figures = {name: statistics.median(each) for name, each in times.items()}
        turns = count()
        figures["knob preview"] = seconds(
            lambda: case.preview(tools.Structure(region=(50, 40, 25, 25), direction=next(turns))),
            31,
        )
    return figures


small, large = measure(128), measure(2000)
rows = [
    {
        "edit": name,
        "128x128 (ms)": round(1e3 * small[name]),
        "2000x2000 (ms)": round(1e3 * large[name]),
    }
    for name in small
]
print(markdown(rows))
print("\nA step beside the paper-size network: explorable benchmark speed")
