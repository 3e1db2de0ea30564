"""The tests of texts and pictures, on plates that are drawn here."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from PIL import Image as Canvas
from scipy import ndimage

from explorable import Session, tools
from explorable.footage.encoding import write_clip
from explorable.replaying import replay
from explorable.typefaces import render_text
from explorable.verdicts.patterns import Image, Text, words
from explorable.verdicts.patterns.jpeg import Rounding
from explorable.verdicts.patterns.pattern import Pattern
from explorable.verdicts.patterns.rivals import Rivals, stepwise
from explorable.verdicts.patterns.tables import read_candidates
from explorable_audit.errors import InputError
from explorable_audit.findings import Candidate
from support import photograph, save

TRUTH, BOX = "KXR4729", (8, 10, 36, 10)


def scene(text="KXR-4729", paper=225, ink=25):
    """Eight times finer than the evidence, with a plate in BOX."""
    page = Canvas.new("L", (416, 240), 70)
    page.paste(paper, (64, 80, 352, 160))
    page.paste(ink, (76, 88), Canvas.fromarray(render_text(text, "fe")).resize((264, 64)))
    return np.asarray(page, np.float32)


def recorded(sharp, noise=2, factor=8, seed=0):
    size = sharp.shape[1] // factor, len(sharp) // factor
    small = np.asarray(Canvas.fromarray(np.float32(sharp)).resize(size, Canvas.Resampling.BICUBIC))
    noisy = small + np.random.default_rng(seed).normal(0, noise, small.shape)
    return noisy.round().clip(0, 255).astype(np.uint8)


def opened(pixels, **options):
    return Session.create(save("e.png", pixels), "case.xsr", model="none", scale=2, **options)


def ask(pixels, question, **options):
    with opened(pixels, **options) as case:
        return case.test(question).finding


def verdicts(finding):
    return [candidate.verdict for candidate in finding.candidates]


def test_a_plate_is_read_blind_then_named_and_both_replay(cli):
    opened(recorded(scene())).close()
    command = (
        "test",
        "case.xsr",
        "text",
        "--box",
        "8.6,9.4,35,11",
        "--pattern",
        "AAA-9999",
        "--json",
    )
    blind = cli(*command)
    assert blind["blind"]
    assert blind["ranking"][0]["text"] == TRUTH
    assert all(map(str.__contains__, blind["possible"], TRUTH))
    assert 1 <= blind["figures"]["strings not excluded"] < 1000
    assert blind["figures"]["noise"] < 8

    Path("list.csv").write_text("Owner;Plate\nJosé;BDM 8053\n;\nAnn;KXR472\n", "cp1252")
    named = cli(
        *command, "--typeface", "fe", "--candidate", "kxr-4729", "--candidate-list", "list.csv",
        "--candidate", "KXR4129",
    )  # fmt: skip
    assert not named["blind"]
    assert {each["text"]: each["verdict"] for each in named["candidates"]} == {
        TRUTH: "not excluded",
        "KXR4129": "excluded",
        "BDM8053": "excluded",
        "KXR472": "inconclusive",
    }
    truth, near = named["candidates"][:2]
    assert near["rival"] == TRUTH
    assert near["log10_ratio"] < -2 < 0 < truth["log10_ratio"]
    assert truth["misfit"] < near["misfit"]
    assert truth["robust"]

    Path("list.csv").unlink()
    assert all(step.identical for step in replay("case.xsr").steps)
    with Session.open("case.xsr") as case:
        shown = case.results[-1].variants
        assert all(variant.consistency.holds for variant in shown.values())
        assert shown[TRUTH].misfit.content < 0.5 * shown["BDM8053"].misfit.content
        assert case.variant().id == "v1"


@pytest.mark.parametrize(
    ("sharp", "options"),
    [
        (scene(paper=40, ink=210), {}),
        (scene(paper=330, ink=60), {}),
        (scene() * np.linspace(0.5, 1, 416), {"typeface": "highway-e"}),
        (ndimage.uniform_filter1d(scene(), 20), {}),
    ],
    ids=["light on dark", "saturated", "uneven light and a wrong font", "motion"],
)
def test_the_truth_survives_and_a_stranger_does_not(sharp, options):
    question = Text(box=BOX, pattern="AAA-9999", candidates=[TRUTH, "BDM8053"], **options)
    assert verdicts(ask(recorded(sharp), question)) == ["not excluded", "excluded"]


def test_a_narrow_character_beside_the_edge_is_not_excluded_for_a_wider_one():
    page = Canvas.new("L", (640, 320), 60)
    page.paste(225, (92, 100, 548, 220))
    page.paste(
        25, (98, 112), Canvas.fromarray(render_text("IZV 4023", "highway-e")).resize((444, 96))
    )
    question = Text(box=(12, 12, 56, 15), pattern="AAA-9999", candidates=["IZV4023", "JZV4023"])
    finding = ask(recorded(np.asarray(page)), question)
    assert finding.ranking[0].text == "IZV4023"


def test_corners_follow_a_turned_plate_in_a_crop_of_16_bits():
    turned = np.rot90(recorded(scene())).astype(np.uint16) * 200
    question = Text(quad="10,44 10,8 20,8 20,44", pattern="[K]AA-999[0-49]", typeface="fe")
    assert question.prompted
    finding = ask(turned, question, crop=(3, 2, 25, 48))
    assert finding.ranking[0].text == TRUTH
    assert finding.figures["strings searched"] == 26**2 * 1000 * 6
    assert finding.figures["y"] == pytest.approx(9.5, abs=1.5)


@pytest.mark.parametrize(
    ("pixels", "box", "pattern", "kind"),
    [
        (recorded(np.full((240, 416), 128), 15), BOX, "AAA-9999", "too little information"),
        (np.zeros((30, 52), np.uint8), BOX, "AAA-9999", "too little information"),
        (recorded(scene(), factor=32), (2, 2.5, 9, 2.5), "AAA-9999", "too little information"),
        (photograph("astronaut")[::4, ::4], (30, 70, 48, 16), "AAA-9999", "the model does not fit"),
        (
            recorded(scene("KXW-4729"), factor=5),
            (12.8, 16, 57.6, 16),
            "999-9999",
            "the model does not fit",
        ),
    ],
    ids=["noise", "black", "tiny", "no text", "wrong pattern"],
)
def test_what_cannot_be_read_is_inconclusive(pixels, box, pattern, kind):
    with opened(pixels) as case:
        result = case.test(Text(box=box, pattern=pattern, candidates=[TRUTH, "1118053"]))
    assert result.finding.inconclusive == kind
    assert set(verdicts(result.finding)) == {"inconclusive"}
    assert not result.variants


def test_frames_of_a_clip_leave_fewer_texts_than_one():
    frames = [recorded(np.roll(scene(), (n, 3 * n), (0, 1)), 36, seed=n) for n in range(10)]
    write_clip(Path("clip.mp4"), frames, crf=18)
    left = []
    for chosen in ("0", "0-9"):
        with Session.create(
            "clip.mp4", f"{chosen}.xsr", model="none", scale=2, frames=chosen
        ) as case:
            finding = case.test(Text(box=BOX, pattern="AAA-9999", typeface="fe")).finding
        left.append(finding.figures["strings not excluded"])
    assert finding.figures["frames"] == 10
    assert finding.ranking[0].text == TRUTH
    assert left[1] < left[0]


def compressed(pixels, quality):
    Canvas.fromarray(pixels).save("e.jpg", quality=quality)
    with Canvas.open("e.jpg") as file:
        return np.asarray(file), np.reshape(file.quantization[0], (8, 8))


@pytest.mark.parametrize("quality", [40, 85])
def test_jpeg_is_found_in_a_cropped_or_turned_copy(quality):
    plain = recorded(scene())
    pixels, table = compressed(plain, quality)
    found = Rounding.found_in(pixels[3:, 5:].astype(float))
    assert tuple(np.mod(found.corner, 8)) == (5, 3)
    assert (found.steps == table.ravel()).all()
    assert (Rounding.found_in(np.rot90(pixels).astype(float)).steps == table.T.ravel()).all()
    assert Rounding.found_in(plain.astype(float)) is None


def test_the_covariance_of_rounding_is_that_of_a_real_encoder():
    plain = np.random.default_rng(0).integers(64, 192, (480, 480), np.uint8)
    pixels, _ = compressed(plain, 92)
    errors = (pixels - plain.astype(float)).reshape(-1, 16)[:, 4:12]
    found = Rounding.found_in(pixels.astype(float))
    rows, columns = np.indices((8, 8)).reshape(2, -1)
    along = found.covariance(rows, columns + 4).reshape(8, 8, 8, 8)
    assert np.einsum("rarb->ab", along) / 8 == pytest.approx(np.cov(errors.T), abs=0.5)


def test_a_hidden_character_is_not_read_as_another():
    sharp = scene().copy()
    sharp[86:154, 268:304] = ndimage.zoom(np.random.default_rng(0).uniform(25, 225, (17, 9)), 4)
    finding = ask(
        recorded(sharp, factor=5),
        Text(box=(12.8, 16, 57.6, 16), pattern="AAA-9999", candidates=[TRUTH]),
    )
    assert finding.inconclusive == "the model does not fit"
    assert "no clear character" in finding.answer


def test_a_turned_plate_is_found_from_a_plain_box():
    turned = ndimage.rotate(scene(), 10, reshape=False, order=1, mode="nearest")
    pixels, _ = compressed(recorded(turned), 85)
    finding = ask(pixels, Text(box=(7.5, 7, 37, 16), pattern="AAA9999"))
    assert finding.ranking[0].text == TRUTH
    assert all(map(str.__contains__, finding.possible, TRUTH))


def test_the_answer_says_which_verdicts_are_not_firm():
    named = [
        Candidate(text=text, verdict="excluded", robust=firm)
        for text, firm in (("A1", True), ("B2", False))
    ]
    assert "The verdict on B2 is not firm" in words.verdicts(named, "texts")
    assert "firm" not in words.verdicts(named[:1], "texts")


def test_the_chain_agrees_with_writing_every_string_out():
    random, slots = np.random.default_rng(0), ("ABC", "0123", "XY", "56789")
    sizes, poses = list(map(len, slots)), np.array([0, 1.5])
    single = [random.normal(0, 2, (2, size)) for size in sizes]
    pairs = [random.normal(0, 2, (2, *shape)) for shape in itertools.pairwise(sizes)]
    paths = list(itertools.product(*map(range, sizes)))
    sums = np.array(
        [
            sum(terms[:, at] for terms, at in zip(single, path, strict=True))
            + sum(terms[:, path[n], path[n + 1]] for n, terms in enumerate(pairs))
            for path in paths
        ]
    )
    costs = (sums - sums.min(0) + poses).min(1)
    texts = ["".join(map(str.__getitem__, slots, path)) for path in paths]
    rivals = Rivals(slots, poses, stepwise(single, pairs))
    assert list(map(rivals.cost, texts)) == pytest.approx(costs)
    assert rivals.leading(15) == [texts[n] for n in np.argsort(costs)[:15]]
    assert rivals.count(7, random) == ((costs <= 7).sum(), True)
    assert rivals.by_position()[2][1] == pytest.approx(costs[["Y" in text for text in texts]].min())


def test_a_large_count_is_estimated():
    single = [np.arange(10.0)[None]] * 7
    rivals = Rivals(("0123456789",) * 7, np.zeros(1), stepwise(single, [np.zeros((10, 10))] * 6))
    sums = np.polynomial.Polynomial(np.ones(10)) ** 7
    count, exact = rivals.count(25, np.random.default_rng(0))
    assert not exact
    assert count == pytest.approx(sums.coef[:26].sum(), rel=0.1)


@pytest.mark.parametrize(
    "content",
    [
        b"ABC-1234\nxyz 9876\n",
        b"ABC1234,XYZ9876",
        '\ufeffSuspects 2024, district 9\r\n\r\nname,plate\r\n"Lee, A",ABC1234\r\nB,XYZ9876\r\n'.encode(),
        "no.\tplaca\n1\tABC\u20131234\n2\tXYZ\xa09876\n".encode("utf-16"),
    ],
)
def test_lists_as_spreadsheets_save_them(content):
    Path("list.csv").write_bytes(content)
    assert read_candidates(Path("list.csv"), Pattern.parse("AAA-9999")) == ["ABC1234", "XYZ9876"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pattern": "AA*"}, "cannot hold '\\*'"),
        ({"pattern": "9" * 17}, "1 to 16 positions"),
        ({"pattern": "KXR-472[9]"}, "leaves no rival"),
        ({"box": None}, "either a box or a quad"),
        ({"box": None, "quad": "0,0 9,9 9,0 0,9"}, "clockwise"),
        ({"typeface": "absent.ttf"}, "not a font file"),
        ({"candidate_list": "absent.csv"}, "cannot read"),
        ({"candidates": ["--"]}, "letters and digits"),
        ({"box": (900, 0, 30, 9)}, "outside the image"),
    ],
)
def test_bad_input_is_refused(case, changes, message):
    with pytest.raises(InputError, match=message):
        case.test(Text(**{"box": BOX, "pattern": "AAA-9999", **changes}))


def symbol(name):
    return render_text(name, "highway-d")


def marked(name):
    page = Canvas.new("L", (240, 240), 190)
    if name:
        ink = Canvas.fromarray(symbol(name)).resize((84, 112))
        page.paste(60, (80, 64), ink.rotate(5, Canvas.Resampling.BICUBIC))
    return recorded(np.asarray(page) * np.linspace(0.8, 1, 240))


def test_rival_pictures(cli):
    opened(marked("R")).close()
    save("r.png", 255 - symbol("R"))
    save("x.png", np.dstack([0 * symbol("X"), symbol("X")]))
    found = cli(
        "test", "case.xsr", "image", "--box", "9.5,8.5,11,13", "--candidate", "x.png",
        "--candidate", "r.png", "--json",
    )  # fmt: skip
    assert found["ranking"][0]["text"] == "r.png"
    assert {each["text"]: each["verdict"] for each in found["candidates"]} == {
        "x.png": "excluded",
        "r.png": "not excluded",
        "nothing there": "excluded",
    }
    assert set(found["variants"]) == {"r.png", "x.png"}
    Path("r.png").unlink()
    assert all(step.identical for step in replay("case.xsr").steps)


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        (marked(""), ["excluded", "not excluded"]),
        (marked("W"), ["inconclusive"] * 2),
        (
            np.dstack([marked("S"), 255 - marked("S") // 2, 0 * marked("S")]),
            ["not excluded", "excluded"],
        ),
    ],
    ids=["nothing", "another picture", "colour alone"],
)
def test_one_picture_against_nothing(pixels, expected):
    assert verdicts(ask(pixels, Image(box=(10, 8, 10.5, 14), candidates=[symbol("S")]))) == expected


def test_a_turned_imprint_keeps_its_ends(case):
    before = case.pixels().astype(int)
    case.apply(tools.Imprint(region=(13, 20, 30, 8), text="HHHH", rotate=90, search=0))
    change = np.abs(case.pixels() - before).mean(2)
    assert change[40:64, 100:124].mean() > 5 * change[84:108, 56:76].mean()
