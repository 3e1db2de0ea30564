"""Learning a typeface, on a kind of plate whose digits no font has."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from explorable import Session
from explorable.benchmark import plate_trials
from explorable.typefaces import render_text
from explorable.verdicts.patterns import Text
from explorable.verdicts.patterns.typeface import Typeface
from explorable_audit.errors import InputError

BOX = 20, 15, 130, 60
TEXTS = "A1023", "A4567", "B8901", "B2345", "A6789", "B0516", "A7382", "B9464"


def plate(text):
    """Slanted, widely spaced characters, with a gap after the first."""
    page = Image.new("L", (170, 90), 50)
    page.paste(220, (20, 15, 150, 75))
    for left, character in zip((26, 60, 81, 102, 123), text, strict=True):
        ink = Image.fromarray(render_text(character, "highway-e"))
        ink = ink.rotate(-7 * character.isdigit(), Image.Resampling.BICUBIC).resize((20, 42))
        page.paste(30, (left, 26), ink)
    return page


def test_a_learned_typeface_fits_better_than_fonts(cli):
    rows = ["Plates of 2024", "Text;File;X;Y;Width;Height"]
    for text in TEXTS:
        plate(text).save(f"{text}.png")
        rows.append(f"{text};{text}.png;20,0;15;130;60")
    rows += ["A1111;absent.png;1;1;90;30", "123;A1023.png;20;15;130;60"]
    Path("labels.csv").write_text("\n".join(rows))
    made = cli("typeface", "labels.csv", "kind.typeface", "--pattern", "A-9999", "--json")
    assert made["photographs"] == len(TEXTS)
    assert made["from_fonts"] == "CDEFGHJKLMNPQRSTUVWXYZ"
    assert [line.partition(":")[0] for line in made["skipped"]] == ["absent.png", "A1023.png"]
    assert "exists" in cli("typeface", "labels.csv", "kind.typeface", status=2)
    (gap,) = Typeface.load("kind.typeface").layout.advances[5][0]
    assert gap[1] == pytest.approx(34 / 21, abs=0.12)

    plate("K3958").reduce(5).save("small.png")
    with Session.create("small.png", "case.xsr", model="none", scale=2, kernel="box") as case:
        question = Text(box=np.divide(BOX, 5).tolist(), pattern="A9999", candidates=["K3958"])
        plain = case.test(question).finding
        question = question.model_copy(update={"typeface": "kind.typeface"})
        Path("kind.typeface").unlink()
        learned = case.test(question.model_copy(update={"level": 0.02})).finding
    assert learned.ranking[0].text[1:] == "3958"
    assert learned.candidates[0].verdict == "not excluded"
    assert learned.candidates[0].misfit < plain.candidates[0].misfit


def test_a_damaged_typeface_is_refused():
    content = json.loads(Typeface.load("fe").serialised())
    Path("whole").write_text(json.dumps(content))
    assert Typeface.load("whole").glyphs == Typeface.load("fe").glyphs
    Path("cut").write_text(json.dumps(content | {"forms": content["forms"][1:]}))
    with pytest.raises(InputError, match="damaged"):
        Typeface.load("cut")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,text\na.png,A1", "heading row"),
        ("file,x,y,width,height,text\na.png,1,1,wide,9,A1", "line 2"),
        ("file,x,y,width,height,text\na.png,1,1,30,9,A1", "nothing to learn from"),
    ],
)
def test_bad_labels_are_refused(cli, table, message):
    Path("labels.csv").write_text(table)
    assert message in cli("typeface", "labels.csv", "out", status=2)


def test_real_plates_keep_their_truth_with_fonts_alone(data):
    for region in ("eu", "us"):
        label = plate_trials.plates(data, region)[3]
        found = plate_trials.trial(label, 48, plate_trials.Condition(), Typeface.load(None))
        assert (found.truth, found.unrelated) == ("not excluded", "excluded")
