"""Independent answers, and small inputs."""

import hashlib
import json
from pathlib import Path

import h5py
import imagecodecs
import numpy as np
import skimage.data
import tifffile

from explorable import Camera


def photograph(name):
    return np.atleast_3d(getattr(skimage.data, name)())


def save(name, pixels):
    flat = np.ascontiguousarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    if str(name).endswith(".png"):
        Path(name).write_bytes(imagecodecs.png_encode(flat))
    else:
        colour = flat.ndim == 3 and flat.shape[2] > 2
        tifffile.imwrite(
            name, flat, photometric="rgb" if colour else "minisblack", planarconfig="contig"
        )
    return Path(name)


def load(name):
    return np.atleast_3d(imagecodecs.imread(name))


def downsample(image, camera):
    """The camera's defining sum, tap by tap, on a padded copy. Images are (H, W, C)."""
    scale, kernel, margin = camera.scale, camera.kernel, max(camera.kernel.shape)
    height, width = image.shape[0] // scale, image.shape[1] // scale
    padded = np.pad(image.astype(float), ((margin, margin), (margin, margin), (0, 0)), "symmetric")
    top, left = margin + camera.offset[0], margin + camera.offset[1]
    return sum(
        tap * padded[top + a :: scale, left + b :: scale][:height, :width]
        for (a, b), tap in np.ndenumerate(kernel)
    )


def reduced(image, camera=None):
    small = downsample(image, camera or Camera.bicubic(4))
    if image.dtype.kind == "f":
        return small.astype(image.dtype)
    return (
        small.round().clip(np.iinfo(image.dtype).min, np.iinfo(image.dtype).max).astype(image.dtype)
    )


def assert_gives_back(image, session):
    """Rule 1, by the independent downsampler."""
    opened = session.history.opened
    small, levels = downsample(image, opened.camera), opened.evidence.levels
    if levels.limits:
        assert levels.limits[0] <= image.min() <= image.max() <= levels.limits[1]
        assert (
            np.abs(small.clip(*levels.limits).round() - session.evidence()).max()
            <= opened.tolerance
        )
    else:
        assert np.abs(small - session.evidence()).max() < levels.step / 2


def rewrite(path, change, *, rehash=False):
    """Let ``change`` edit a session's records in place; with ``rehash``, mend the chain after."""
    with h5py.File(path, "r+") as file:
        lines = file["log"][:].tobytes().split(b"\n")[:-1]
        records = [json.loads(line[65:]) for line in lines]
        originals = {json.dumps(record): line for record, line in zip(records, lines, strict=True)}
        change(records)
        lines, previous = [], None
        for number, record in enumerate(records, 1):
            if rehash:
                record |= {"number": number, "previous": previous}
            body = json.dumps(record).encode()
            digest = hashlib.sha256(body).hexdigest() if rehash else "0" * 64
            lines.append(originals.get(body.decode(), digest.encode() + b" " + body))
            previous = lines[-1][:64].decode()
        del file["log"]
        file["log"] = np.frombuffer(b"\n".join(lines) + b"\n", "u1")
        if rehash:
            file.attrs["head"] = np.bytes_(previous)
