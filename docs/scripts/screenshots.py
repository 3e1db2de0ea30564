"""Makes the pictures of the tutorials and the README, by doing each job with mouse and keys.

xvfb-run -a -s "-screen 0 1366x768x24" python docs/scripts/screenshots.py
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

from PIL import ImageQt

ROOT = Path(__file__).resolve().parents[2]
IMAGES = ROOT / "docs" / "images"
sys.path.insert(0, str(ROOT / "tests"))


def main() -> None:
    import plugin_jobs
    from plugin_hands import Hands, pump

    hands = Hands()
    plugin_jobs.receive_a_session()
    jobs = {
        "plate": plugin_jobs.read_a_plate,
        "ct": plugin_jobs.explore_a_ct_finding,
        "review": plugin_jobs.review_a_session,
    }
    (IMAGES / "tutorials").mkdir(exist_ok=True)
    for name in sys.argv[1:] or jobs:
        for step in jobs[name](hands):
            pump()
            picture = ImageQt.fromqpixmap(hands.window.main.grab()).convert("RGB")
            picture.save(IMAGES / "tutorials" / f"{name}-{step}.webp", quality=82, method=6)
            if (name, step) == ("plate", "ranking"):
                picture.save(IMAGES / "workbench.png", optimize=True)
        hands.desk.close()
        hands.settle()
    hands.close()


with tempfile.TemporaryDirectory(prefix="cases-") as folder, contextlib.chdir(folder):
    # The pictures show these, and must not show the name or the recent sessions of whoever runs this.
    os.environ |= {"EXPLORABLE_STATE": str(Path(folder, "state")), "LOGNAME": "examiner"}
    main()
