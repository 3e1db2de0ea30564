"""k-space, and the kernels that are given by numbers."""

import numpy as np
import pytest
import skimage.data
import torch
from pydantic import ValidationError
from scipy import ndimage

import dicom_support as dicom
from explorable import Camera, InputError, Session, check, replay, tools, verify
from explorable.camera import operator_for
from explorable.camera.choices import CHOICES, FROM_EVIDENCE
from explorable.camera.naming import misnamed
from explorable_audit import consistency
from explorable_audit.arrays import TiledArray
from explorable_audit.box import Box
from explorable_audit.camera import CameraRecord
from support import assert_gives_back, photograph, reduced, save


def truncated(image, scale, *, mirrored=False):
    """The definition: the Fourier series of the kept frequencies, at the evidence's centres."""
    out = np.asarray(image, float)
    for _ in range(2):
        count = len(out) // scale
        out = np.concatenate([out, out[::-1]]) if mirrored else out
        period = len(out) // scale
        kept = np.arange(-(period // 2), (period + 1) // 2)
        centres = np.arange(count) * scale + (scale - 1) / 2
        waves = np.exp(2j * np.pi * np.outer(centres, kept) / len(out)) / len(out)
        out = np.tensordot(waves, np.fft.fft(out, axis=0)[kept], 1).real.swapaxes(0, 1)
    return out


def scan(side=40, dtype="u2", filled=None):
    """A magnitude image of a phantom, with its ringing and Rician noise."""
    spectrum = np.fft.fftshift(np.fft.fft2(skimage.data.shepp_logan_phantom() * 1500))
    random, part = np.random.default_rng(0), slice(200 - side // 2, 200 + side // 2)
    noise = random.normal(0, 8 * 400**2 / side, (side, side, 2)) @ [1, 1j]
    kept = np.pad(spectrum[part, part] + noise, ((filled or side) - side) // 2)
    pixels = np.abs(np.fft.ifft2(np.fft.ifftshift(kept))) * (len(kept) / 400) ** 2
    return dicom.write("mr.dcm", dicom.image(pixels.round().astype(dtype), Modality="MR"))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(("scale", "shape"), [(2, (8, 7)), (3, (1, 6)), (4, (9, 80))])
def test_kspace_keeps_the_contract(scale, shape, mirrored):
    camera = Camera.kspace(scale).on_window if mirrored else Camera.kspace(scale)
    operator, random = operator_for(camera, shape), torch.Generator().manual_seed(0)
    x, y = (
        torch.rand(2, n * shape[0], n * shape[1], generator=random).double() for n in (scale, 1)
    )
    image = x.permute(1, 2, 0).numpy()
    expected = truncated(image, scale, mirrored=mirrored).transpose(2, 0, 1)
    assert np.allclose(operator.forward(x), expected, atol=1e-12, rtol=0)
    checked = consistency.downsample(TiledArray.of(image), camera, Box.of(shape))
    assert np.allclose(checked, expected, atol=1e-12, rtol=0)
    assert float((operator.forward(x) * y).sum()) == pytest.approx(
        float((x * operator.adjoint(y)).sum()), rel=1e-10
    )
    assert (operator.forward(operator.project(x, y)) - y).abs().max() < 1e-10


@pytest.mark.parametrize(
    ("scale", "dtype", "model", "crop"),
    [(4, "u2", None, None), (2, "i2", "none", None), (3, "u2", "none", (2, 3, 35, 34))],
)
def test_mr_is_exact_through_edits_that_stay_local(scale, dtype, model, crop):
    with Session.create(scan(dtype=dtype), "c.xsr", scale=scale, model=model, crop=crop) as case:
        assert case.history.opened.camera.kind == "kspace"
        edits = [tools.Imprint(region=(16, 16, 9, 8), text="H", contrast="keep", search=0)]
        edits += [tools.Style(region=(14, 14, 12, 12), value=1)] if model is None else []
        for tool in edits:
            before, made = case.pixels().astype(int), case.apply(tool)
            moved = np.argwhere(case.pixels()[..., 0] != before[..., 0])
            assert not any("weakened" in remark for remark in made.step.remarks)
            assert 0 < np.ptp(moved, axis=0).max() <= 27 * scale
        low, high = case.history.opened.evidence.levels.limits
        for variant in case.variants:
            back = truncated(case.pixels(variant), scale, mirrored=bool(crop))
            assert np.array_equal(back.clip(low, high).round(), case.evidence())
        unseen = truncated(case.map("unmeasured"), scale, mirrored=bool(crop))
        assert np.abs(unseen).max() < 0.05
        case.export("out.tif")
    assert verify("c.xsr").ok
    assert all(step.identical and not step.problem for step in replay("c.xsr").steps)
    if not crop:
        found = check("out.tif", "mr.dcm")
        assert (found.kernels[0].kernel, found.consistent) == ("kspace", True)


def test_the_checker_counts_what_a_far_pixel_does_under_kspace():
    image = np.zeros((256, 256, 1), np.int16)
    parent, blobs = TiledArray.of(image), {}
    image[3, 2] = 30_000
    edited, evidence = TiledArray.of(image), TiledArray.zeros((128, 128, 1), np.int16)
    parent.seal(blobs), edited.seal(blobs)
    levels = consistency.Levels(limits=(-32768, 32767))
    checker = consistency.Checker(evidence, Camera.kspace(2), levels)
    found = checker.after_edit(edited, parent, checker.whole(parent))
    assert found.differing == np.count_nonzero(truncated(image, 2).round()) > 1000


def test_zero_filling_is_pointed_out(cli):
    assert "zero-filled" in cli("camera", scan(64, filled=128), "--kernel", "kspace")
    assert "zero-filled" not in cli("camera", scan(128), "--kernel", "kspace")


def test_a_record_cannot_mix_the_kinds():
    kspace, box = Camera.kspace(2).model_dump(), Camera.box(2).model_dump()
    for fields in (
        kspace | {"offset": (1, 0)},
        box | {"kind": "kspace"},
        box | {"boundary": "periodic"},
    ):
        with pytest.raises(ValidationError):
            CameraRecord.model_validate(fields)


def covariance(camera):
    """In evidence pixels, with x to the right and y up."""
    psf = camera.kernel[::-1, ::-1]
    y, x = np.indices(psf.shape).reshape(2, -1)
    assert np.allclose(
        ndimage.center_of_mass(camera.kernel), (camera.scale - 1) / 2 - np.array(camera.offset)
    )
    return np.cov([x, -y], aweights=psf.ravel(), bias=True) / camera.scale**2


def ellipse(along, across, angle):
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    turn = np.array([[cos, -sin], [sin, cos]])
    return turn @ np.diag([along, across]) @ turn.T


@pytest.mark.parametrize("scale", [3, 4])
@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("gaussian:1.2,0.4,30", ellipse(1.44, 0.16, 30)),
        ("Gaussian: 1.2, 0.4", ellipse(1.44, 0.16, 0)),
        ("gaussian:1.2,0.4,-90", ellipse(1.44, 0.16, 90)),
        # An even streak has a variance of length**2 / 12, and a disc of diameter**2 / 16.
        ("motion:6,120", ellipse(37 / 12, 1 / 12, 120)),
        ("motion:6", ellipse(37 / 12, 1 / 12, 0)),
        ("defocus:4", np.eye(2) * (1 + 1 / 12)),
    ],
)
def test_kernels_have_the_spread_and_direction_asked_for(kernel, expected, scale):
    assert np.allclose(covariance(Camera.parse(kernel, scale)), expected, atol=0.015)


def test_millimetres_are_a_full_width_at_half_maximum_on_oblong_pixels():
    file = dicom.write("ct.dcm", dicom.image(dicom.texture(), PixelSpacing=[0.5, 0.8]))
    with Session.create(file, "c.xsr", kernel="gaussian:0.8mm", model="none") as case:
        camera = case.history.opened.camera
        assert_gives_back(case.pixels(), case)
    widths = 2.3548 * np.sqrt(np.diag(covariance(camera))) * [0.8, 0.5]
    assert np.allclose(widths, 0.8, atol=0.005)
    assert replay("c.xsr").ok
    with pytest.raises(InputError, match="pixel spacing"):
        Camera.parse("gaussian:0.8mm", 4)


def test_every_choice_gives_a_camera_that_answers_to_its_name():
    assert len({choice.label for choice in CHOICES}) == len(CHOICES)
    for choice in (choice for choice in CHOICES if choice.name not in FROM_EVIDENCE):
        camera = Camera.parse(choice.text(*(p.default for p in choice.parameters)), 3, (1, 2))
        assert misnamed(camera, (1, 2)) is None
        impostor = Camera.gaussian(3, 0.33).model_copy(update={"name": camera.name})
        assert "another kernel" in misnamed(impostor, (1, 2))
    assert misnamed(Camera.from_kernel([[1, 2]], 2, name="motion.npy")) is None


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        ("motion", "motion:LENGTH,ANGLE"),
        ("motion:0,4", "above 0"),
        ("motion:3,nan", "degrees"),
        ("motion:90,0", "smaller scale"),
        ("defocus:3mm", "defocus:DIAMETER"),
        ("gaussian:1,2,3,4", "sigma"),
        ("box:2", "as box"),
        ("estimate", "explorable camera"),
    ],
)
def test_bad_numbers_are_refused(kernel, cause):
    with pytest.raises(InputError, match=cause):
        Camera.parse(kernel, 4)


@pytest.mark.parametrize("kernel", ["gaussian:0.9,0.3,40", "defocus:3", "motion:18,5"])
def test_wide_kernels_are_exact_on_saturated_evidence(kernel):
    camera = Camera.parse(kernel, 2)
    file = save("e.png", reduced(photograph("astronaut")[340:400, 340:410, :1], camera))
    with Session.create(file, "c.xsr", kernel=camera, model="none") as case:
        made = case.apply(tools.Imprint(region=(12, 10, 14, 10), text="AB", search=0))
        assert made.step.figures["change in levels"] > 1
        for variant in case.variants:
            assert_gives_back(case.pixels(variant), case)
