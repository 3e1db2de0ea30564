"""Times each feature through the panel, and the longest that it blocks the event loop.

    xvfb-run -a -s "-screen 0 1366x768x24" python benchmarks/panel.py [--whole]

Edits are made on a 1024x768 crop of a 12-megapixel photograph; with --whole, on all of it.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image
from qtpy.QtCore import QObject, QPoint, Qt, QTimer

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

CROP, MIDDLE = "1400,700,1024,768", np.array([1900, 1100])
REGION = 25
"""Evidence pixels a side, which is 100 output pixels."""
COLD_START = """
import os, sys
from pathlib import Path
import napari
from explorable_napari.launch import open_window
window = open_window(Path(sys.argv[1]))
window.canvas.frameSwapped.connect(lambda: window.desk.look and os._exit(0))
napari.run()
"""


class Pulse(QObject):
    """A 1 ms timer. The longest gap between two of its ticks is the longest that a click would wait."""

    def __init__(self) -> None:
        super().__init__()
        self._timer = QTimer(self, interval=1, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

    @contextlib.contextmanager
    def row(self, name):
        self._longest, self._last = np.zeros(2), self._clocks()
        started, processor = time.perf_counter(), time.process_time()
        self._timer.start()
        yield
        self._tick()
        self._timer.stop()
        seconds, processor = time.perf_counter() - started, time.process_time() - processor
        blocked, own = 1000 * self._longest
        print(
            f"| {name} | {seconds:.2f} | {processor:.2f} | {blocked:.0f} | {own:.0f} |", flush=True
        )

    def _clocks(self):
        return np.array([time.perf_counter(), time.thread_time()])

    def _tick(self) -> None:
        now = self._clocks()
        self._longest, self._last = np.maximum(self._longest, now - self._last), now


def photograph() -> Path:
    large = Image.fromarray(skimage.data.astronaut()[:384]).resize((4000, 3000), Image.BICUBIC)
    grain = np.random.default_rng(0).normal(0, 3, (3000, 4000, 1)).astype(np.float32)
    Image.fromarray((large + grain).clip(0, 255).astype(np.uint8)).save("photo.jpg", quality=92)
    return Path("photo.jpg")


def cold_start(photo: Path) -> None:
    started, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, "-c", COLD_START, photo], check=True)
    seconds, processor = time.perf_counter() - started, sum(os.times()[2:4]) - before
    print(
        f"| Start Python and napari, to the first picture | {seconds:.2f} | {processor:.2f} | | |"
    )


def editing(hands, pulse: Pulse, photo: Path) -> None:
    from plugin_hands import CONTROL, until

    bench, view, frames = hands.bench, hands.window.view, []
    hands.window.canvas.frameSwapped.connect(lambda: frames.append(bool(hands.desk.look)))
    hands.type(bench.case.welcome.path, photo, enter=False)
    with pulse.row("Open 12 megapixels, to the first picture"):
        hands.key(Qt.Key.Key_Return)
        until(lambda: any(frames))
    if "--whole" not in sys.argv:
        hands.type(bench.case.starting.crop, CROP)
    with pulse.row("Start the session, at x4"):
        hands.click(bench.case.starting.start)
    hands.tab("Explore")
    explore = bench.explore
    hands.desk.stage.canvas.fit((*(MIDDLE - 40), 110, 110))
    hands.drag(MIDDLE, MIDDLE + REGION)
    hands.type(explore.form["text"], "AB12")
    with pulse.row("Edit: preview an imprint"):
        hands.click(explore.preview)
    with pulse.row("Edit: drag it, with its misfit live"):
        hands.drag(*(MIDDLE + REGION / 2 + step for step in range(8)))
    with pulse.row("Edit: nudge it"):
        hands.key(Qt.Key.Key_Right)
    with pulse.row("Edit: apply imprint"):
        hands.click(explore.apply)
    hands.pick(explore.chooser, "Structure")
    with pulse.row("Edit: turn a knob"):
        hands.click(explore.form["direction"].slider.native, QPoint(20, 10))
    for name in ("Structure", "Style", "Variance", "Periodicity", "Shift", "Alternatives"):
        hands.pick(explore.chooser, name)
        with pulse.row(f"Edit: apply {name.lower()}"):
            hands.click(explore.apply)
    with pulse.row("Edit: adopt"):
        hands.click(explore.gallery.adopt)
    hands.pick(explore.chooser, "Variance")
    hands.type(explore.marker.place, f"{MIDDLE[0] - 40},{MIDDLE[1] - 40},128,128")
    with pulse.row("Edit: apply variance to 512x512, with live preview"):
        hands.click(explore.apply)
    hands.pick(explore.chooser, "Scribble")
    with pulse.row("Pick up the brush"):
        hands.click(explore.marker.buttons["brush"])
    with pulse.row("Edit: paint"):
        hands.drag(MIDDLE, MIDDLE + REGION)
    with pulse.row("Edit: apply scribble"):
        hands.click(explore.apply)
    hands.tab("Case")
    with pulse.row("Edit: undo"):
        hands.key(Qt.Key.Key_Z, CONTROL)
    with pulse.row("Flip"):
        hands.key(Qt.Key.Key_F)
    hands.variant("v9")
    assert not bench.message.words, bench.message.words
    for name in ("side by side", "hypothesis", "residual", "unmeasured", "spread"):
        with pulse.row(f"Show {name}"):
            hands.click(view.views[name])
    with pulse.row("Verify"):
        hands.click(hands.history.tasks["verify"])
    for name in ("export", "report"):
        hands.click(hands.history.tasks[name])
        with pulse.row(name.capitalize()):
            hands.click(bench.tasks.run)
        assert bench.tasks.verdict.words.startswith("Wrote"), bench.message.words
    hands.tab("Case")
    with pulse.row("Close"):
        hands.click(bench.case.facts.shut)
    with pulse.row("Reopen"):
        hands.open("case.xsr")
    hands.click(bench.case.facts.shut)


def testing(hands, pulse: Pulse) -> None:
    import plugin_jobs

    timed = {
        plugin_jobs.read_a_plate: {"corners": "Text test on 12 frames, and show the best"},
        plugin_jobs.explore_a_ct_finding: {"mark": "Lesion test, and show both side by side"},
    }
    for job, rows in timed.items():
        steps = job(hands)
        name = rows[next(step for step in steps if step in rows)]
        with pulse.row(name):
            next(steps)
        hands.tab("Case")
        hands.click(hands.bench.case.facts.shut)


def main() -> None:
    print(
        "| Through the panel | Seconds | CPU seconds | Longest block, ms | Main-thread CPU in one, ms |"
    )
    print("|---|---|---|---|---|", flush=True)
    photo = photograph()
    cold_start(photo)
    import plugin_hands

    plugin_hands.PATIENCE, plugin_hands.NAP = 3600, 0.001
    hands, pulse = plugin_hands.Hands(), Pulse()
    editing(hands, pulse, photo)
    testing(hands, pulse)
    hands.close()


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    os.environ["EXPLORABLE_STATE"] = str(Path(folder, "state"))
    main()
