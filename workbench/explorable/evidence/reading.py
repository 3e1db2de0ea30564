"""Opening evidence: recognised by content, hashed, and never written to."""

from collections.abc import Callable
from pathlib import Path

from explorable.evidence.decoded import Crop, Evidence, checked, choose_frame, crop_box, cut
from explorable.evidence.sniffing import clip_kind, head_of, is_dicom
from explorable.evidence.source import Footage, decoding
from explorable.evidence.stack import Frames, Stack, frame_numbers, require_room
from explorable.evidence.stills import Folder, Pages
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath


def read_evidence(path: StrPath, *, frame: int | None = None, crop: Crop = None) -> Evidence:
    """Decode one image, frame or slice.

    Parameters
    ----------
    frame
        Which page, frame or slice, from 0. Needed where there are several.
    crop
        X, Y, W, H in the upright image. It is clipped to the image.
    """
    frames = read_stack(path, frames=frame, crop=crop).frames
    with decoding(Path(path)):
        return frames[choose_frame(None, len(frames))]


def read_stack(
    path: StrPath,
    *,
    frames: Frames = None,
    crop: Crop = None,
    series: str | int | None = None,
    fields: bool | None = None,
    progress: Callable[[float], object] | None = None,
) -> Stack:
    """Decode the frames or slices for a session. See `Session.create`."""
    path, wanted = Path(path), frame_numbers(frames)
    with decoding(path):
        if is_dicom(path):
            from explorable.evidence.dicom import read_slices

            if fields:
                raise InputError("--fields is for clips, and this is DICOM")
            stack = Stack([], "slices")
            for each in map(checked, read_slices(path, wanted, series)):
                box = crop_box(each, crop)
                require_room(box, len(wanted or [0]))
                stack.frames.append(cut(each, box))
            return stack
        if series is not None:
            raise InputError("--series is for DICOM, which this is not")
    with open_footage(path, fields=fields) as footage:
        if wanted is None and footage.count > 1:
            raise InputError(
                f"{path} has {footage.count} {footage.unit}, 0 to {footage.count - 1}; choose one "
                f"or several with --frames, as in --frames 0-{min(footage.count - 1, 11)}"
            )
        first, *others = numbers = wanted or [0]
        footage.require(numbers)
        reference = footage.frame(first)
        with decoding(path):
            box = crop_box(reference, crop)
            stack = Stack([cut(reference, box)], "frames")
        if others:
            from explorable.footage.following import follow

            follow(stack, footage, reference, box, others, progress)
        head = stack.frames[0]
        head.sha256, head.size = footage.identity(stack.frames)
    if head.pixel_aspect != 1:
        head.warnings.append(
            f"The pixels are not square: each is {head.pixel_aspect:.3g} times as wide as it is "
            "high. Coordinates and exports count these pixels, without stretching."
        )
    return stack


def open_footage(path: StrPath, *, fields: bool | None = None) -> Footage:
    """Open a clip, a folder of stills or a picture file, to read its frames in any order.

    Parameters
    ----------
    fields
        Whether to take each field as a frame. By default a clip's own flag decides.
    """
    path = Path(path)
    with decoding(path):
        if path.is_dir():
            return Folder(path, bool(fields))
        if not (kind := clip_kind(head_of(path))):
            return Pages(path, bool(fields))
        try:
            from explorable.evidence.clip import Clip
        except ImportError:
            raise InputError(
                "it is a clip, and reading video needs PyAV: pip install 'explorable[video]'"
            ) from None
        return Clip(path, kind, fields)
