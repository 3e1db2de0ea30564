"""The sample clip, kept between sittings so that a session made from it can be verified against it."""

from pathlib import Path

from explorable_audit.files import writing
from explorable_napari import recent


def clip() -> Path:
    from explorable.samples import write_plate_clip

    path = recent.folder() / "sample-plate.mp4"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with writing(path) as partial:
            write_plate_clip(partial.with_suffix(".mp4")).replace(partial)
    return path


def ct() -> Path:
    from explorable.samples import ct_slice

    return ct_slice()
