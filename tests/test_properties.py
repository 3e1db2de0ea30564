"""The five rules over random sessions, and the parsers against random input."""

import shutil
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explorable import Camera, InputError, Recipe, Session, replay, tools, verify, write_report
from explorable.coordinates import rectangle
from explorable.evidence.stack import frame_numbers
from explorable.tools import TOOLS
from explorable.verdicts import QUESTIONS
from explorable_audit.store import Store
from support import assert_gives_back, load, photograph, reduced, rewrite, save

EDITS = [
    lambda region: tools.Imprint(region=region, text="7", search=0),
    lambda region: tools.Magnitude(region=region),
    lambda region: tools.Brightness(region=region),
    lambda region: tools.Smooth(region=region),
    lambda region: tools.Alternatives(region=region, count=2),
]
regions = st.tuples(*[st.floats(-3, 12)] * 2, *[st.floats(0.5, 14)] * 2)
actions = st.one_of(
    st.tuples(st.sampled_from(["apply", "apply", "cancel"]), st.sampled_from(EDITS), regions),
    st.tuples(st.just("preview"), st.just(EDITS[0]), regions),
    st.tuples(st.sampled_from(["undo", "redo"])),
)


def act(case, kind, edit=None, region=None):
    if kind == "cancel":
        steps = case.steps(edit(region))
        next(steps)
        steps.close()
    else:
        getattr(case, kind)(*[edit(region)] if edit else [])


@settings(max_examples=20)
@given(
    size=st.tuples(st.integers(1, 20), st.integers(1, 20)),
    scale=st.integers(2, 8),
    kernel=st.sampled_from(["bicubic", "box", "bilinear", "lanczos", "gaussian:0.4"]),
    depth=st.sampled_from([("u1", 0, 1), ("u2", 0, 257), ("i2", -900, 8), ("f4", -1, 0.01)]),
    colour=st.booleans(),
    plan=st.lists(actions, min_size=1, max_size=5),
)
def test_any_session_keeps_the_rules(size, scale, kernel, depth, colour, plan):
    (dtype, offset, gain), (height, width) = depth, size
    scene = photograph("chelsea")[60:, 120:, : 3 if colour else 1][
        : height * scale, : width * scale
    ]
    scene = (scene.astype(float) * gain + offset).astype(dtype)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        save("in.tif", reduced(scene, Camera.parse(kernel, scale)))
        with Session.create("in.tif", "c.xsr", scale=scale, kernel=kernel, model="none") as case:
            for action in plan:
                before = list(case.history.digests)
                with suppress(InputError):
                    act(case, *action)
                assert case.history.digests[: len(before)] == before
                if action[0] in ("apply", "cancel"):
                    assert len(case.history.digests) == len(before) + 1
            for variant in case.variants:
                assert variant.consistency.holds
                assert (variant.misfit is not None) == (variant.step.request.tool == "imprint")
                assert_gives_back(load(case.export(f"{variant.id}.tif", variant)), case)
        stored = Path("c.xsr").read_bytes()
        assert verify("c.xsr", files=["in.tif", "v1.tif"]).ok
        assert replay("c.xsr").ok
        assert Path("c.xsr").read_bytes() == stored


typed = st.text("0123456789,.;- e()[]\u2013\u0663\u00b2nainfAZ?\\\x00\ud800", max_size=14)
values = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(-2, 2**70), st.floats(), typed),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(typed, inner, max_size=2),
    max_leaves=5,
)


@settings(max_examples=400)
@given(text=typed)
def test_typed_numbers_are_read_or_refused(text):
    with suppress(InputError):
        assert np.isfinite(rectangle(text)).all()
    with suppress(InputError):
        assert min(frame_numbers(text)) >= 0
    with suppress(InputError):
        assert Camera.parse(f"gaussian:{text}", 2).kernel.sum() == pytest.approx(1)


@settings(max_examples=600)
@given(data=st.data(), kind=st.sampled_from([*TOOLS.values(), *QUESTIONS.values()]))
def test_any_parameters_are_refused_or_can_be_recorded(data, kind):
    usual = {"box": "1,1,9,4", "pattern": "A9", "at": "4,4", "diameter_mm": 4, "contrast": 40}
    required = {name for name, field in kind.model_fields.items() if field.is_required()}
    given = {name: value for name, value in usual.items() if name in {*required, "box"}}
    given = {name: value for name, value in given.items() if name in kind.model_fields}
    given |= data.draw(
        st.dictionaries(st.sampled_from(list(kind.model_fields)), values, max_size=2)
    )
    with suppress(InputError):
        request = kind(**given).request()
        assert type(request).model_validate_json(request.model_dump_json()) == request


@settings(max_examples=200)
@given(
    lines=st.lists(
        st.sampled_from(
            [
                *("[[step]]", "[step]", "step = [1]", 'tool = "smooth"', "tool = [1]", "test = 1"),
                *(
                    "scale = 1e9",
                    "crop = 1",
                    "from = 3",
                    "name = []",
                    "kernel = {a = 1}",
                    "self = 1",
                ),
                *('kernel = "a\\u0000"', "seed = -1.5", "region = 2027-01-01", 'model = ""', "["),
            ]
        ),
        max_size=5,
    )
)
def test_any_recipe_is_read_or_refused(lines):
    Path("r.toml").write_text("\n".join(lines))
    with suppress(InputError):
        assert len(Recipe.read("r.toml").digest) == 64


def leaves(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list) and key not in ("axis_taps", "card", "software"):
            yield from leaves(item)


@settings(max_examples=60)
@given(data=st.data(), value=st.sampled_from([0, -1, 10**9, 1e300, "v1", "v9", "0" * 64]) | values)
def test_a_rewritten_record_is_judged_and_never_crashes_a_reader(data, value):
    def change(records):
        holder, key = data.draw(st.sampled_from(list(leaves([r["event"] for r in records]))[1:]))
        holder[key] = value

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        sample = Path(__file__).parent / "sessions/version-1.xsr"
        rewrite(shutil.copy(sample, "c.xsr"), change, rehash=True)
        result = write_report("c.xsr", "report.html")
        assert result.ok == verify("c.xsr").ok
        if result.ok:
            with Store("c.xsr") as store:
                assert store.evidence().read().size
