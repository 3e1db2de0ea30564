"""Several frames: what fusion gains, how closely regions are tracked, and whether seeks are exact."""

import hashlib
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from explorable.benchmark.bench import Bench, Table, means, tensor
from explorable.benchmark.filming import FRAMES, drift, film, saved
from explorable.camera import Camera
from explorable.evidence import Unusable, open_footage, read_evidence, read_stack
from explorable.footage import warps
from explorable.session import Session
from explorable_audit.arrays import Pixels
from explorable_audit.box import Box
from explorable_models.metrics import luma, psnr

_SCALE, _SIDE, _RIM = 4, 56, 4
"""Frames are 56 pixels a side, and sessions crop the middle 48."""
_FUSED: dict[str, tuple[str, str, float, int | None, float]] = {
    "aliased": ("box", "box", 0, None, 0),
    "aliased, noise 2": ("box", "box", 2, None, 0),
    "aliased, noise 2, perspective": ("box", "box", 2, None, 0.1),
    "aliased, noise 2, bicubic assumed": ("box", "bicubic", 2, None, 0),
    "antialiased": ("bicubic", "bicubic", 0, None, 0),
    "aliased, noise 2, H.264 CRF 23": ("box", "box", 2, 23, 0),
}
"""The real camera, the declared one, the noise, the CRF and the perspective."""
_TRACKED = ((2, None), (12, None), (2, 23), (12, 23))
_REGION = Box(20, 12, 36, 44)
_GARBLED = {"libx264": "H.264.mp4", "libx265": "H.265.mp4", "mpeg4": "MPEG-4 part 2.mp4"}
_B_FRAMES = "keyint=24:scenecut=0:bframes=3:b-adapt=0:open-gop="


def fusion(bench: Bench) -> Table:
    table, rim = [], _RIM * _SCALE
    crop = (_RIM, _RIM, _SIDE - 2 * _RIM, _SIDE - 2 * _RIM)
    for name, (real, declared, noise, crf, tilt) in _FUSED.items():
        rows = []
        for scene, random, folder in _scenes(bench, 5):
            motion = drift(random, (_SIDE, _SIDE), tilt)
            frames = film(scene, motion, Camera.parse(real, _SCALE), noise, random)
            source, truth = saved(frames, folder / "source", crf), scene[rim:-rim, rim:-rim]
            row = {}
            for kind, count in (("one frame", 1), ("fused", FRAMES)):
                options: dict[str, Any] = {"frames": range(count), "crop": crop, "kernel": declared}
                with Session.create(source, folder / f"{count}.xsr", **options) as case:
                    for model, variant in (("", case.variant()), (", none", case.restart("none"))):
                        row[kind + model] = _psnr(case.pixels(variant), truth)
            best = max(row["one frame"], row["one frame, none"])
            rows.append(
                row | {"gain": row["fused"] - best, "gain, none": row["fused, none"] - best}
            )
        least = min(row["gain"] for row in rows)
        table.append({"frames": name, "scenes": len(rows), **means(rows), "least gain": least})
    return table


def tracking(bench: Bench) -> Table:
    """A 32x16 region under perspective. The last frame of each clip shows another scene."""
    table, points = [], warps.centres(Box.of(_REGION.shape))
    crop = (_REGION.left, _REGION.top, *_REGION.shape[::-1])
    for noise, crf in _TRACKED:
        errors, own, strangers, seconds = [], 0, [], 0.0
        for scene, random, folder in _scenes(bench, 2):
            motion, camera = drift(random, (_SIDE, _SIDE), 0.1), Camera.box(_SCALE)
            frames = film(scene, motion, camera, noise, random)
            frames += film(np.rot90(scene, 2), motion[:1], camera, noise, random)
            source, started = saved(frames, folder / "source", crf), time.process_time()
            first, *others = read_stack(source, frames=range(FRAMES + 1), crop=crop).frames
            seconds, own = seconds + time.process_time() - started, own + FRAMES - 1
            strangers.append(any(frame.frame == FRAMES for frame in others))
            for frame in (frame for frame in others if frame.frame < FRAMES):
                found = warps.moved(warps.shift(*frame.origin) @ warps.of(frame.warp), points)
                true = warps.moved(motion[frame.frame] @ warps.shift(*first.origin), points)
                errors.append(np.square(found - true).sum(0).mean() ** 0.5)
        table.append(
            {
                "noise": noise,
                "coding": f"H.264 CRF {crf}" if crf else "none",
                "frames kept": f"{len(errors)} of {own}",
                "median error, px": float(np.median(errors)),
                "95th percentile": float(np.percentile(errors, 95)),
                "worst": float(max(errors)),
                "wrong scenes kept": f"{sum(strangers)} of {len(strangers)}",
                "CPU ms a frame": 1000 * seconds / (own + len(strangers)),
            }
        )
    return table


def seeking(bench: Bench) -> Table:
    """Each frame read by opening the clip and seeking, against PyAV's decoding from the start."""
    from explorable.footage.encoding import write_clip

    (real, frames), table = _traffic(bench, 100), []
    uneven = np.cumsum(np.random.default_rng(0).choice([0.02, 0.04, 0.3], len(frames))).tolist()
    h264, hevc = ({f"{name}-params": _B_FRAMES + "1"} for name in ("x264", "x265"))
    clips: dict[str, dict[str, Any]] = {
        "closed GOP.mp4": {"options": {"x264-params": _B_FRAMES + "0"}},
        **{f"open GOP.{suffix}": {"options": h264} for suffix in ("mp4", "avi", "ts", "h264")},
        **{
            f"open GOP, variable rate.{s}": {"options": h264, "times": uneven}
            for s in ("mov", "mkv")
        },
        **{f"H.265, open GOP.{s}": {"options": hevc, "codec": "libx265"} for s in ("mp4", "hevc")},
    }
    with tempfile.TemporaryDirectory() as folder:
        made = (write_clip(Path(folder, name), frames, **how) for name, how in clips.items())
        for path in [*made, real]:
            played = _played(path)
            numbers, started = range(0, len(played), 1 + 4 * (path == real)), time.process_time()
            numbers = numbers[: bench.limit]
            equal = sum(_digest(read_evidence(path, frame=n).pixels) == played[n] for n in numbers)
            each = 1000 * (time.process_time() - started) / len(numbers)
            table.append(
                {"clip": path.name, "sought": len(numbers), "equal": equal, "CPU ms": each}
            )
    return table


def damage(bench: Bench) -> Table:
    """Random bytes are written into one picture's data, past its header."""
    import av

    from explorable.footage.encoding import write_clip

    frames, table, random = _traffic(bench, 24)[1], [], np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for codec, name in _GARBLED.items():
            path = write_clip(Path(folder, name), frames, codec=codec, crf=18)
            data, sound = path.read_bytes(), _played(path)
            with av.open(str(path)) as container:
                packets = [(p.pos or 0, p.size) for p in container.demux() if p.size > 100]
            counts = Counter({"sound frames refused": len(sound) - len(_handed_out(path))})
            for length in islice(cycle((1, 4, 32)), bench.limit or 150):
                start, size = packets[random.integers(1, len(packets))]
                at = start + int(random.integers(24, size - length))
                path.write_bytes(data[:at] + random.bytes(length) + data[at + length :])
                if _played(path) != sound:
                    counts["clips altered"] += 1
                    found = _handed_out(path).items()
                    counts["every altered frame named"] += all(sound[n] == f for n, f in found)
            table.append({"clip": name, **counts})
    return table


def _traffic(bench: Bench, count: int) -> tuple[Path, list[Pixels]]:
    """A real clip, and some of its frames at a quarter of their size."""
    real = bench.files("footage/car-detection.mp4")[0]
    with open_footage(real) as footage:
        return real, [footage.frame(180 + n).pixels[:384:4, ::4].copy() for n in range(count)]


def _played(path: Path) -> list[bytes]:
    """PyAV's decoding from the start, up to its first error."""
    import av

    played = []
    with av.open(str(path)) as container, suppress(av.FFmpegError):
        for frame in container.decode(video=0):
            played.append(_digest(frame.to_ndarray(format="rgb24")))
    return played


def _handed_out(path: Path) -> dict[int, bytes]:
    found = {}
    with open_footage(path) as footage:
        for number in range(footage.count):
            with suppress(Unusable):
                found[number] = _digest(footage.frame(number).pixels)
    return found


def _scenes(bench: Bench, every: int) -> Iterator[tuple[Pixels, np.random.Generator, Path]]:
    """The middle of each photograph, with its own random numbers and scratch folder."""
    side = _SIDE * _SCALE
    for seed, image in enumerate(bench.images("bsd100/*", _SCALE, every)):
        top, left = ((length - side) // 2 for length in image.shape[:2])
        with tempfile.TemporaryDirectory() as folder:
            yield image[top:, left:][:side, :side], np.random.default_rng(seed), Path(folder)


def _psnr(image: Pixels, truth: Pixels) -> float:
    """On luma, less a border of one evidence pixel."""
    return psnr(*(luma(tensor(each[_SCALE:-_SCALE, _SCALE:-_SCALE])) for each in (image, truth)))


def _digest(pixels: Pixels) -> bytes:
    return hashlib.sha256(pixels.tobytes()).digest()


SUITES: dict[str, Callable[[Bench], Table]] = {
    "fusion": fusion,
    "tracking": tracking,
    "seeking": seeking,
    "damage": damage,
}
