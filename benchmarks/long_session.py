"""A 1,000-step session on a 1-megapixel variant: python benchmarks/long_session.py"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from explorable import Session, tools, verify
from explorable.benchmark import markdown
from explorable.benchmark.speed import seconds

with tempfile.TemporaryDirectory() as folder:
    file, path, random = Path(folder, "e.png"), Path(folder, "case.xsr"), np.random.default_rng(0)
    Image.fromarray(skimage.data.astronaut()).resize((256, 256), Image.BICUBIC).save(file)
    with Session.create(file, path) as case:
        first = path.stat().st_size
        for x, y in random.integers(0, 256 - 16, (1000, 2)).tolist():
            case.apply(tools.Structure(region=(x, y, 16, 16), strength=0.2, direction=x - 128))
    assert verify(path).ok

    def command(name):
        subprocess.run(
            [sys.executable, "-m", "explorable", name, path], check=True, capture_output=True
        )

    figures = {
        "open (s)": seconds(lambda: Session.open(path).close(), 5),
        "verify (s)": seconds(lambda: verify(path), 1),
        "explorable info (s)": seconds(lambda: command("info"), 3),
        "first variant (MB)": first / 1e6,
        "each 64x64 edit (kB)": (path.stat().st_size - first) / 1e6,
    }
    print(markdown([figures]))
