"""The three tutorials, done with mouse and keys. Each yields a name where its page has a picture."""

from qtpy.QtCore import Qt

from explorable import Session, keygen, tools
from explorable.samples import (
    CLIP_BOX,
    FRAMES,
    RIVALS,
    SCALE,
    TEXT_REGION,
    TRUE_TEXT,
    plate_evidence,
)
from plugin_hands import CONTROL
from support import save

FINDING = (59.3, 93.8)
"""A small dense spot behind the spine, in pydicom's CT slice."""


def read_a_plate(hands):
    bench, view = hands.bench, hands.window.view
    yield "start"
    hands.click(bench.case.welcome.clip)
    start = bench.case.starting
    hands.type(start.form["frames"], f"0-{FRAMES - 1}")
    hands.click(start.crop.draw)
    x, y, width, height = CLIP_BOX
    hands.drag((x - 10, y - 10), (x + width + 10, y + height + 10))
    hands.type(start.form["case"], "2027-014")
    hands.type(start.form["examiner"], "A. Examiner")
    hands.type(start.form["question"], "What can the plate read?")
    hands.type(start.form["session_file"], "plate.xsr")
    yield "case"
    hands.click(start.start)
    hands.tab("Test")
    test = bench.test
    hands.key(Qt.Key.Key_F)
    hands.tap((x, y), (x + width, y), (x + width, y + height), (x, y + height))
    hands.type(test.form["pattern"], "AAA-9999")
    yield "corners"
    hands.click(test.run)
    hands.item(test.finding.table, test.finding.table.topLevelItem(0))
    yield "ranking"
    hands.click(test.finding.compare)
    yield "rivals"
    hands.click(test.again)
    hands.type(test.form["candidates"], "KXR 4129", enter=False)
    hands.click(test.run)
    yield "suspect"
    hands.variant("v2")
    hands.click(view.views["unmeasured"])
    yield "unmeasured"
    hands.click(view.views["hypothesis"])
    hands.click(hands.history.tasks["export"])
    hands.pick(bench.tasks.form["what"].native, "figure")
    hands.click(bench.tasks.run)
    yield "export"


def explore_a_ct_finding(hands):
    bench, view = hands.bench, hands.window.view
    hands.click(bench.case.welcome.ct)
    start = bench.case.starting
    hands.click(start.crop.draw)
    hands.drag((28, 60), (92, 124))
    hands.type(start.form["examiner"], "A. Physicist")
    hands.type(start.form["question"], "Is the dense spot real, and how large is it?")
    hands.type(start.form["session_file"], "ct.xsr")
    yield "case"
    hands.click(start.start)
    hands.pick(view.preset, "soft tissue")
    hands.tab("Test")
    test = bench.test
    hands.tap(FINDING)
    hands.type(test.form["diameter_mm"], "3")
    hands.type(test.form["contrast"], "120")
    hands.hover(*FINDING)
    yield "mark"
    hands.click(test.run)
    hands.click(test.finding.compare)
    yield "lesion"
    hands.click(test.again)
    hands.pick(test.chooser, "Measure")
    hands.type(test.form["diameter_mm"], "3")
    hands.click(test.run)
    yield "measure"
    hands.tab("Explore")
    explore = bench.explore
    hands.pick(explore.chooser, "Alternatives")
    hands.drag((49, 84), (69, 104))
    hands.click(explore.apply)
    hands.item(explore.gallery.thumbnails, explore.gallery.thumbnails.item(1))
    yield "alternatives"
    hands.click(view.views["spread"])
    yield "spread"
    hands.click(view.views["hypothesis"])
    hands.click(explore.marker.buttons["ellipse"])
    hands.drag((54, 89), (65, 99))
    hands.click(explore.gallery.adopt)
    hands.click(hands.history.tasks["export"])
    hands.click(bench.tasks.run)
    yield "export"


def receive_a_session():
    """What the other side sends: received.xsr, signed, with its evidence and their public key."""
    keygen("sender")
    evidence = save("plate.png", plate_evidence())
    details = {"case_id": "2027-015", "examiner": "A. Examiner", "scale": SCALE}
    with Session.create(evidence, "received.xsr", **details) as case:
        for text in (RIVALS[0], TRUE_TEXT):
            case.apply(tools.Imprint(region=TEXT_REGION, text=text), parent="v1")
        case.note("The smaller misfit of the two.", "v3")
        case.sign("sender")


def review_a_session(hands):
    bench, history = hands.bench, hands.history
    hands.open("received.xsr")
    yield "open"
    hands.variant("v2")
    hands.variant("v3", CONTROL)
    bar = history.tabs.tabBar()
    hands.click(bar, bar.tabRect(1).center())
    yield "log"
    hands.click(bar, bar.tabRect(0).center())
    hands.variant("v3")
    hands.click(history.tasks["verify"])
    hands.type(bench.tasks.form["keys"], "sender.pub", enter=False)
    hands.type(bench.tasks.form["files"], "plate.png", enter=False)
    hands.click(bench.tasks.run)
    yield "verify"
    hands.click(history.tasks["report"])
    hands.type(bench.tasks.form["keys"], "sender.pub", enter=False)
    hands.click(bench.tasks.run)
    yield "report"
