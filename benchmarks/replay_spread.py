"""How far a replay differs on other processor settings: python benchmarks/replay_spread.py"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import skimage.data
from calls import calls
from PIL import Image
from pydicom.data import get_testdata_file

from explorable import Session
from explorable.benchmark import markdown

SETTINGS = {
    "the same": {},
    "one thread": {"OMP_NUM_THREADS": "1"},
    "AVX2": {
        "ATEN_CPU_CAPABILITY": "avx2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    },
    "SSE4": {
        "ATEN_CPU_CAPABILITY": "default",
        "ONEDNN_MAX_CPU_ISA": "SSE41",
        "MKL_ENABLE_INSTRUCTIONS": "SSE4_2",
    },
}

with tempfile.TemporaryDirectory() as folder:
    sessions = []
    for name in ("coffee", "astronaut", "ct"):
        file = get_testdata_file("CT_small.dcm") if name == "ct" else Path(folder, f"{name}.png")
        if name != "ct":
            Image.fromarray(getattr(skimage.data, name)()).reduce(4).save(file)
        for model in (None, "none"):
            sessions.append(Path(folder, f"{name}-{model}.xsr"))
            with Session.create(file, sessions[-1], model=model) as case:
                for tool in calls((40, 30, 25, 25)).values():
                    if not (model and tool.needs_learning):
                        case.apply(tool, parent="v1")
    rows = []
    for name, variables in SETTINGS.items():
        steps = []
        for session in sessions:
            command = [sys.executable, "-m", "explorable", "replay", session, "--json"]
            steps += json.loads(
                subprocess.run(command, env=os.environ | variables, capture_output=True).stdout
            )["steps"]
        worst = max(steps, key=lambda step: step["share"])
        rows.append(
            {
                "settings": name,
                "steps": len(steps),
                "identical": sum(step["identical"] for step in steps),
                "largest RMS (% of range)": 100 * worst["share"],
                "in": worst["tool"] if worst["share"] else "",
                "beyond the tolerance": sum(bool(step["problem"]) for step in steps),
            }
        )
    print(markdown(rows))
