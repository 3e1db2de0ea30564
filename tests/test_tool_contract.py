"""What holds for every tool."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from explorable import InputError, Session, replay, tools, verify
from explorable.tools import TOOLS
from explorable_audit.store import Store
from support import assert_gives_back, load, photograph, reduced, save

REGION = (20, 18, 12, 10)
PARAMETERS = {
    "imprint": {"text": "A7"},
    "shift": {"x": -0.5},
    "patches": {"source_region": "2,2,14,14", "keep_variance": True},
    "histogram": {"source": "source.png", "keep_mean": False},
    "import": {"source": "large.tif"},
    "structure": {"direction": -30},
    "style": {"gradient": 90},
    "periodicity": {"directions": "0,90", "periods": "1,1.5"},
    "scribble": {"points": "21,19 30,26", "colour": "10,20,30"},
    "brightness": {"points": "22,20 29,25", "shape": "ellipse", "amount": -0.4},
    "insert": {"at": "26,23", "diameter_mm": 3, "contrast": -40, "pixel_mm": "1,0.8", "aspect": 2},
    "remove": {"at": "26,23", "diameter_mm": 4, "pixel_mm": 1},
    "alternatives": {"count": 2},
    "adopt": {"variant": "other"},
}
BRING_CONTENT = {
    "imprint",
    "shift",
    "patches",
    "histogram",
    "import",
    "scribble",
    "insert",
    "remove",
}
every_tool = pytest.mark.parametrize("name", TOOLS)


@pytest.fixture(
    scope="module", params=["colour-8-learned", "grey-16-learned", "colour-16-none", "grey-8-none"]
)
def prepared(request, tmp_path_factory):
    folder, (colour, bits, model) = tmp_path_factory.mktemp("contract"), request.param.split("-")
    truth = photograph("chelsea")[10:266, 100:356, : 3 if colour == "colour" else 1]
    truth = truth * np.uint16(257) if bits == "16" else truth
    save(folder / "large.tif", truth)
    save(folder / "source.png", photograph("brick")[:40, :40])
    file = save(folder / "evidence.png", reduced(truth))
    with Session.create(
        file, folder / "case.xsr", model="none" if model == "none" else None
    ) as case:
        case.apply(tools.Variance(region=(16, 14, 20, 18), amount=2), name="other")
        case.undo()
    return folder


@pytest.fixture
def parameters(prepared, name):
    shutil.copytree(prepared, ".", dirs_exist_ok=True)
    own = PARAMETERS.get(name, {})
    if name == "average":
        x, y, width, height = REGION
        own = {"value": round(1.01 * load("evidence.png")[y : y + height, x : x + width].mean())}
    return {"region": ",".join(map(str, REGION))} | own


def flags(parameters):
    for name, value in parameters.items():
        flag = name.replace("_", "-")
        yield (
            f"--{flag}"
            if value is True
            else f"--no-{flag}"
            if value is False
            else f"--{flag}={value}"
        )


@every_tool
def test_every_tool_keeps_the_contract(name, parameters, cli):
    tool = TOOLS[name](**parameters)
    shutil.copy("case.xsr", "twin.xsr")
    with Session.open("case.xsr", who="Examiner") as case:
        if tool.needs_learning and case.variant().step.model.name == "none":
            with pytest.raises(InputError, match="learned model"):
                case.apply(tool)
            assert case.history.records[-1].event.outcome == "failed"
            return
        before, variant = case.pixels(), case.apply(tool)
        after = case.pixels()
        assert_gives_back(after, case)
    changed = (after != before).any(2)
    x, y, width, height = (4 * n for n in REGION)
    assert changed[y : y + height, x : x + width].any()
    halo = 0 if tool.confined else 4 * 10
    changed[y - halo : y + height + halo, x - halo : x + width + halo] = False
    assert not changed.any()
    assert not any("weakened" in remark for remark in variant.step.remarks)
    assert (variant.misfit is not None) == (name in BRING_CONTENT)

    cli("apply", "twin.xsr", name, *flags(parameters), "--examiner", "Examiner")
    for source in ("source.png", "large.tif", "evidence.png"):
        Path(source).unlink()
    with Store("twin.xsr") as twin:
        step = twin.history.records[-1].event
        assert step == variant.step
        assert TOOLS[name].model_validate(step.request.parameters, context=twin) == tool
    assert verify("case.xsr").ok
    assert all(step.identical and not step.problem for step in replay("case.xsr").steps)


@every_tool
def test_a_cancelled_run_changes_nothing_but_the_log(name, parameters):
    tool = TOOLS[name](**parameters)
    with Session.open("case.xsr") as case:
        if tool.needs_learning:
            case.restart()
        before = (case.variant(), len(case.variants), case.store.digests)
        steps = case.steps(tool)
        assert next(steps).preview().pixels.dtype == case.evidence().dtype
        steps.close()
        inputs = {digest for picture in tool.pictures for digest in picture.blobs}
        assert (case.variant(), len(case.variants), case.store.digests) == (
            *before[:2],
            before[2] | inputs,
        )
        event = case.history.records[-1].event
        assert (event.outcome, event.request) == ("cancelled", tool.request())
    assert verify("case.xsr").ok


@every_tool
def test_every_parameter_is_documented_in_the_help(name, cli):
    from explorable.tools.reference import fields_of

    shown = cli("apply", "case.xsr", name, "--help")
    for parameter, field in fields_of(TOOLS[name]).items():
        assert field.description
        assert f"--{parameter.replace('_', '-')}" in shown
