"""Makes docs/images/workbench.png. Run it under a display, for example with xvfb-run."""

import tempfile
from pathlib import Path

import napari
from PIL import Image
from qtpy.QtTest import QTest

from explorable.demo import RIVALS, SCALE, TEXT_REGION, TRUE_TEXT, plate_evidence
from explorable_napari.launch import dock

with tempfile.TemporaryDirectory() as folder:
    Image.fromarray(plate_evidence()).save(Path(folder, "plate.png"))
    viewer = napari.Viewer(title="explorable")
    viewer.window.resize(1366, 740)
    bench = dock(viewer, Path(folder, "plate.png"))

    def settle():
        QTest.qWait(200)
        while bench.jobs.running:
            QTest.qWait(50)
        QTest.qWait(300)

    bench.case.session.value = Path(folder, "plate.xsr")
    bench.case.scale.value = SCALE
    bench.case.open.native.click()
    settle()
    x, y, width, height = TEXT_REGION
    viewer.layers["region"].add_rectangles([[y, x], [y + height, x + width]])
    for text in (RIVALS[0], TRUE_TEXT):
        bench.variants.setCurrentRow(0)
        settle()
        bench.explore.forms["imprint"]["text"].value = text
        bench.explore.apply.native.click()
        settle()
    target = Path(__file__).parents[1] / "images" / "workbench.png"
    viewer.screenshot(str(target), canvas_only=False, flash=False)
    bench.shut_down()
    viewer.close()
