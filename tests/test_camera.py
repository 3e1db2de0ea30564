import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat

from explorable import Camera, InputError
from explorable.camera import operator_for
from explorable_audit import consistency
from explorable_audit.arrays import TiledArray
from explorable_audit.box import Box
from support import downsample, load, save

STREAK = np.eye(9)[:, :7] + 0.3 * np.eye(9, 7, 1)
CAMERAS = {
    "bicubic2": Camera.bicubic(2),
    "bicubic3": Camera.bicubic(3),
    "bicubic8": Camera.bicubic(8),
    "box5": Camera.box(5),
    "lanczos": Camera.lanczos(4),
    "gaussian": Camera.gaussian(4, 0.75),
    "lopsided": Camera.from_kernel(np.outer([1, 3, 2], np.arange(1, 16)), 4),
    "streak": Camera.from_kernel(STREAK, 4),
}
every_camera = pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)


def pair(camera, shape, dtype=torch.float64):
    random = torch.Generator().manual_seed(0)
    fine = [n * camera.scale for n in shape]
    return (255 * torch.rand(2, *size, generator=random, dtype=dtype) for size in (fine, shape))


@every_camera
@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (90, 13)])
def test_every_camera_keeps_the_contract(camera, shape):
    operator, (x, y) = operator_for(camera, shape), pair(camera, shape)
    image = x.permute(1, 2, 0).numpy()
    expected = downsample(image, camera).transpose(2, 0, 1)
    assert np.allclose(operator.forward(x), expected, atol=1e-9, rtol=0)
    checked = consistency.downsample(TiledArray.of(image), camera, Box.of(shape))
    assert np.allclose(checked, expected, atol=1e-9, rtol=0)
    assert float((operator.forward(x) * y).sum()) == pytest.approx(
        float((x * operator.adjoint(y)).sum()), rel=1e-10
    )
    assert (operator.forward(operator.project(x, y)) - y).abs().max() < 1e-5
    assert operator.forward(operator.null(x)).abs().max() < 1e-6


@every_camera
def test_projection_in_float32_is_within_a_thousandth_of_a_level(camera):
    operator, (x, _) = operator_for(camera, (24, 31)), pair(camera, (24, 31), torch.float32)
    y = operator.forward(x.flip(1)).round()
    assert (operator.forward(operator.project(x, y).double()) - y).abs().max() < 1e-3


@every_camera
def test_projection_is_that_of_the_dense_matrix(camera):
    x, y = pair(camera, (3, 4))
    basis = np.eye(x[0].numel()).reshape(*x.shape[1:], -1)
    matrix = downsample(basis, camera).reshape(12, -1)
    flat = x[0].flatten().numpy()
    expected = flat + np.linalg.pinv(matrix) @ (y[0].flatten().numpy() - matrix @ flat)
    assert np.allclose(operator_for(camera, (3, 4)).project(x, y)[0].flatten(), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["bicubic2", "streak"])
def test_projection_is_differentiable(name):
    x, y = (part[:1].requires_grad_() for part in pair(CAMERAS[name], (2, 3)))
    assert torch.autograd.gradcheck(operator_for(CAMERAS[name], (2, 3)).project, (x, y), atol=1e-4)


@given(
    st.integers(2, 8),
    st.integers(1, 12),
    st.integers(1, 12),
    st.sampled_from(["bicubic", "gaussian:0.5"]),
)
def test_projection_never_moves_away_from_the_truth(scale, height, width, kernel):
    camera = Camera.parse(kernel, scale)
    operator, (truth, _) = operator_for(camera, (height, width)), pair(camera, (height, width))
    guess = truth.flip(0)
    assert (operator.project(guess, operator.forward(truth)) - truth).norm() < (
        guess - truth
    ).norm()


def test_a_gaussian_too_wide_to_invert_stays_bounded():
    camera = Camera.gaussian(4, 2)
    operator, (x, _) = operator_for(camera, (30, 30)), pair(camera, (30, 30))
    assert operator.project(x, operator.forward(x).round()).abs().max() < 2000


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("bicubic", Image.BICUBIC),
        ("bilinear", Image.BILINEAR),
        ("lanczos", Image.LANCZOS),
        ("box", Image.BOX),
    ],
)
@pytest.mark.parametrize("scale", [2, 3, 4])
def test_named_kernels_are_pillows_away_from_the_border(name, method, scale):
    image = np.random.default_rng(0).random((12 * scale, 12 * scale), np.float32)
    expected = np.asarray(Image.fromarray(image).resize((12, 12), method))
    found = downsample(image[..., None], Camera.parse(name, scale))[..., 0]
    assert np.allclose(found[3:-3, 3:-3], expected[3:-3, 3:-3], atol=1e-6)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_bicubic_agrees_with_matlab(data, scale):
    files = sorted((data / f"set5/hr_x{scale}").iterdir())
    assert len(files) == 5
    for file in files:
        theirs = load(data / f"set5/matlab_bicubic_x{scale}" / file.name.replace("HR", "LRBI"))
        ours = downsample(load(file), Camera.bicubic(scale)).clip(0, 255).round()
        assert np.abs(ours - theirs).max() <= 2


def test_a_kernel_is_convolved_so_a_point_of_light_shows_it_unflipped():
    point = np.zeros((15, 15, 1))
    point[7, 7] = 1
    psf = np.zeros((7, 7))
    psf[3, 3], psf[3, 6] = 3, 1
    assert downsample(point, Camera.from_kernel(psf, 3))[2, :, 0].tolist() == [0, 0, 0.75, 0.25, 0]


@pytest.mark.parametrize(
    "text",
    [
        "0.5,1,0\n2,4,1.5\n",
        "\ufeff0,5;1;0\r\n2;4;1,5\r\n\r\n",
        "# measured\n0.5  1 0\n2\t4\t1.5",
        '"0.5", "1", "0"\n"2", "4", "1.5"\n,,\n',
    ],
)
def test_kernel_tables_read_as_people_save_them(tmp_path, text):
    (tmp_path / "k.csv").write_bytes(text.encode())
    assert np.allclose(Camera.parse("k.csv", 2).kernel[::-1, ::-1] * 9, [[0.5, 1, 0], [2, 4, 1.5]])


def test_kernel_arrays_and_images_are_used_as_given():
    kernel = np.arange(1, 46, dtype=np.uint8).reshape(3, 15)
    np.save("k.npy", kernel)
    savemat("k.mat", {"Kernel": kernel})
    for name in ("k.npy", "k.mat", save("k.png", kernel)):
        assert np.allclose(Camera.parse(name, 4).kernel[::-1, ::-1], kernel / kernel.sum())


@pytest.mark.parametrize(
    ("kernel", "scale", "cause"),
    [
        ("bicubic", 2.5, "whole number"),
        ("box", 9, "2 to 8"),
        ("gaussian", 4, "sigma"),
        ("gaussian:nan", 4, "sigma"),
        ("cubic", 4, "not a file"),
        ("zero.npy", 4, "positive sum"),
        ("object.npy", 4, "does not hold a kernel"),
        ("ragged.txt", 4, "line 2"),
    ],
)
def test_bad_cameras_are_refused(tmp_path, kernel, scale, cause):
    np.save("zero.npy", np.zeros((3, 3)))
    np.save("object.npy", np.array([{}]))
    (tmp_path / "ragged.txt").write_text("1 2\n3")
    with pytest.raises(InputError, match=cause):
        Camera.parse(kernel, scale)
