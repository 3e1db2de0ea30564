"""Rule 1, checked by a plain dense-matrix downsampler."""

import numpy as np
import torch
from numpy.typing import NDArray

from explorable import tools
from explorable.benchmark.bench import Bench, Table, reduce, session_on, tensor
from explorable.camera import Camera, operator_for
from explorable.evidence import read_evidence
from explorable_audit.arrays import Pixels

_SETS = {"BSD100": "bsd100/*", "plates": "plates/*.png", "CT": "medical/ct_test/*.png"}


def dense_downsample(image: Pixels, camera: Camera) -> NDArray[np.float64]:
    def matrix(taps: NDArray[np.float64], offset: int, size: int) -> NDArray[np.float64]:
        mirrored = np.pad(np.eye(size), ((len(taps), len(taps)), (0, 0)), "symmetric")
        starts = range(len(taps) + offset, len(taps) + offset + size, camera.scale)
        return np.array([taps @ mirrored[start : start + len(taps)] for start in starts])

    kernel, planes = camera.kernel, image.astype(np.float64).transpose(2, 0, 1)
    terms = (
        [camera.axis_taps] if camera.axis_taps else zip(np.eye(len(kernel)), kernel, strict=True)
    )
    total = sum(
        matrix(np.array(down), camera.offset[0], image.shape[0])
        @ planes
        @ matrix(np.array(across), camera.offset[1], image.shape[1]).T
        for down, across in terms
    )
    return np.asarray(total).transpose(1, 2, 0)


def exports(bench: Bench) -> Table:
    """Each image's middle is reduced, black-on-white text is imprinted, and the export is read back."""
    table = []
    for name, pattern in _SETS.items():
        for scale in (2, 3, 4, 8):
            camera, samples, differing, weakened, count = Camera.bicubic(scale), 0, 0, 0, 0
            for image in bench.images(pattern, 24):
                top, left = (max(n - 192, 0) // 2 for n in image.shape[:2])
                evidence = reduce(image[top : top + 192, left : left + 192], camera)
                height, width = evidence.shape[:2]
                with session_on(evidence, scale=scale) as case:
                    region = (0, height / 4, width * 0.8, height / 2)
                    tool = tools.Imprint(region=region, text="W8X 305", contrast="keep", search=0)
                    weakened += any("weakened" in r for r in case.apply(tool).step.remarks)
                    exported = read_evidence(
                        case.export(case.store.path.with_name("out.png"))
                    ).pixels
                back = (
                    dense_downsample(exported, camera).clip(0, np.iinfo(evidence.dtype).max).round()
                )
                samples, differing = samples + back.size, differing + int((back != evidence).sum())
                count += 1
            figures = {"samples": samples, "differing": differing, "imprints weakened": weakened}
            table.append({"set": name, "scale": scale, "images": count} | figures)
    return table


def projection(bench: Bench) -> Table:
    """The CEM's error before rounding at x4, borders included, with another photograph as the guess."""
    kernels = {
        name: [name] for name in ("bicubic", "gaussian:0.25", "gaussian:0.5", "gaussian:0.75")
    }
    kernels["measured shake"] = [str(file) for file in bench.files("kernels/*.npy")]
    table = []
    for name, files in kernels.items():
        worst = dict.fromkeys((torch.float32, torch.float64), 0.0)
        for camera in (Camera.parse(file, 4) for file in files):
            operator = operator_for(camera, (48, 64))
            for image in bench.images("bsd100/*", 4, every=20):
                evidence, guess = reduce(image[:192, :256], camera), image[-192:, -256:]
                for dtype in worst:
                    pair = ((255 * tensor(part)).round().to(dtype) for part in (guess, evidence))
                    found = operator.project(*pair)[0].permute(1, 2, 0).numpy()
                    worst[dtype] = max(
                        worst[dtype], np.abs(dense_downsample(found, camera) - evidence).max()
                    )
        table.append({"kernel": name} | {str(k)[6:]: f"{v:.1e}" for k, v in worst.items()})
    return table
