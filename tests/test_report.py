import html
import io
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from dicom_support import image, texture, write
from explorable import Session, tools, write_report
from explorable.report.pictures import comparison
from support import rewrite

HOSTILE = [
    "<script>alert(1)</script>",
    '#panic("x") $a$ @ref *b* \\u{41}',
    "=cmd|' /C calc'!A0",
    "{{ 7*7 }} &amp;",
    "Жанна Ωμέγα",
]
UNSEEN = "bell\x07 flip\u202e private\U000f0001"
needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")


def pages(path):
    text = subprocess.run(["pdftotext", "-raw", path, "-"], capture_output=True, check=True).stdout
    return [" ".join(page.split()) for page in text.decode().split("\f")[:-1]]


@pytest.fixture
def eventful(evidence):
    options = {
        "case_id": HOSTILE[0],
        "examiner": HOSTILE[4],
        "question": HOSTILE[1],
        "model": "none",
    }
    with Session.create(evidence, "case.xsr", **options) as case:
        case.apply(tools.Imprint(region=(5, 5, 20, 8), text="ABANDONED"))
        case.undo()
        case.preview(tools.Imprint(region=(5, 5, 20, 8), text="GLIMPSED"))
        case.apply(tools.Imprint(region=(5, 5, 20, 8), text="KEPT"), name=HOSTILE[3])
        for text in (*HOSTILE, UNSEEN, "山田太郎 محمد", "w" * 300):
            case.note(text, "v3")
        case.export("figure.png", what="figure")
    return case


def test_html_is_self_contained_complete_and_keeps_text_as_text(eventful):
    write_report("case.xsr", "r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', page))
    words = html.unescape(page)
    for text in (
        *HOSTILE,
        "ABANDONED",
        "GLIMPSED",
        "Rival hypothesis v2",
        "bell<U+0007> flip<U+202E>",
    ):
        assert text in words
    assert words.count("(entry ") == 3
    assert str(eventful.variant().misfit) in words
    assert eventful.history.head in words


def test_json_holds_every_record_as_it_was_written(eventful):
    write_report("case.xsr", "r.json")
    report = json.loads(Path("r.json").read_bytes())
    assert report["verification"]["ok"]
    notes = [r["event"]["text"] for r in report["records"] if r["event"]["kind"] == "noted"]
    assert notes[:6] == [*HOSTILE, UNSEEN]


@needs_poppler
def test_pdf_is_pdf_a_with_the_head_on_every_page_and_text_as_text(eventful):
    write_report("case.xsr", "r.pdf")
    assert b"<pdfaid:part>2" in Path("r.pdf").read_bytes()
    found = pages("r.pdf")
    for number, page in enumerate(found, 1):
        assert eventful.history.head in page
        assert f"Page {number} of {len(found)}" in page
    for label in ("The question", "The evidence", "The answer", "Its error rate", "Its limits"):
        assert label in found[0]
    for text in (*HOSTILE, "bell<U+0007>", "private<U+F0001>", "ABANDONED", "GLIMPSED"):
        assert text in " ".join(found)


def test_a_figure_is_wider_than_two_variants_and_carries_its_label(eventful):
    with Image.open("figure.png") as figure:
        assert figure.width > 2 * eventful.variant().step.window.finer(4).shape[1]
        assert "Hypothesis" in figure.text["Description"]


@pytest.mark.parametrize("suffix", ["html", "json", pytest.param("pdf", marks=needs_poppler)])
def test_a_damaged_session_yields_no_clean_report(eventful, cli, suffix):
    rewrite("case.xsr", lambda records: records[2].update(who="x"))
    cli("report", "case.xsr", f"r.{suffix}", status=1)
    text = " ".join(pages("r.pdf")) if suffix == "pdf" else Path(f"r.{suffix}").read_text()
    assert "FAILED VERIFICATION" in text
    assert "record 3 was altered" in text
    assert "KEPT" not in text


def test_a_place_outside_the_files_window_is_not_shown_blank():
    values = texture(shape=(40, 40), low=-900, high=-500)
    write("ct.dcm", image(values, WindowCenter=40, WindowWidth=80, RescaleIntercept=0))
    with Session.create("ct.dcm", "ct.xsr", scale=2, model="none") as case:
        figure = comparison(case.store, case.variant())
    shown = Image.open(io.BytesIO(figure.panels[0].png))
    assert shown.getextrema() == (0, 255)
    assert f"from {values.min()} (black) to {values.max()}" in " ".join(figure.caption)
