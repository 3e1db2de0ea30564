import numpy as np
import pytest
from PIL import Image

from explorable import Camera, check
from support import load, photograph, reduced, save

TRUTH = photograph("astronaut")[:120, 150:294]


@pytest.mark.parametrize("kernel", ["bicubic", "box", "lanczos", "gaussian:0.5"])
def test_the_kernel_that_made_the_evidence_is_found(kernel):
    result = check(
        save("large.png", TRUTH), save("small.png", reduced(TRUTH, Camera.parse(kernel, 3)))
    )
    assert (result.scale, result.kernels[0].kernel, result.consistent) == (3, kernel, True)


def test_a_forged_patch_is_located_and_mapped(cli):
    save("small.png", reduced(TRUTH))
    forged = TRUTH.copy()
    forged[40:44, 80:84] ^= 128
    result = cli(
        "check", save("forged.png", forged), "small.png", "--map", "map.png", "--json", status=1
    )
    assert (result["kernel"], result["worst_at"]) == ("bicubic", [20, 10])
    shown = load("map.png").any(2)
    assert shown[40:44, 80:84].all()
    assert not shown[60:].any()


def test_another_upscalers_output_disagrees_until_it_is_imported(cli, evidence):
    Image.open(evidence).resize((224, 192), Image.LANCZOS).save("theirs.png")
    assert "NOT consistent" in cli("check", "theirs.png", evidence, status=1)
    cli("new", evidence, "c.xsr", "--model", "none")
    cli(
        "apply",
        "c.xsr",
        "import",
        "--source",
        save("deep.png", load("theirs.png") * np.uint16(257)),
    )
    cli("export", "c.xsr", "ours.png")
    assert "exactly consistent" in cli("check", "ours.png", evidence)
    assert np.abs(load("ours.png").astype(int) - load("theirs.png")).mean() < 2
    save("16.png", load(evidence) * np.uint16(16))
    assert "evidence's own type" in cli("check", "ours.png", "16.png", status=2)
    assert "2 to 8 times" in cli("check", evidence, "ours.png", status=2)
